-- Grain: a delivered event that shares its table, position and key with another. Key: record_id.
-- Few do, and most of those are plain repeats, so the windows that find conflicts see next to nothing.
-- A hash collision only adds work.

with crowded_places as (
    select hash(table_name, position, key) as place
    from events
    group by hash(table_name, position, key)
    having count(*) > 1
),

crowded as (
    select
        events.record_id, events.table_name, events.position, events.key, events.operation, events.content,
        events.transaction_id, events.framing, events.previous_commit, events.committed_at, events.fault,
        shapes.preference,
        hash(events.table_name, events.position, events.key) as place,
        case when events.key is null or events.position is null then events.content end as naming_content
    from events
    left join shapes on shapes.shape_id = events.shape_id
    where hash(events.table_name, events.position, events.key) in (select place from crowded_places)
),

contested_places as (
    select place from crowded group by place having min(content) <> max(content) or min(operation) <> max(operation)
),

contested as (
    select
        record_id,
        min(operation) over same_place <> max(operation) over same_place as has_neighbour,
        min(content) over same_identity <> max(content) over same_identity as has_rival,
        content = min(content) over same_identity_and_transaction as is_counted
    from crowded
    where place in (select place from contested_places)
    window
        same_place as (partition by position, key, table_name),
        same_identity as (partition by position, key, table_name, operation, naming_content),
        same_identity_and_transaction as (
            partition by position, key, table_name, operation, naming_content, transaction_id
        )
)

select
    crowded.record_id,
    first_value(crowded.record_id) over same_content as kept_record_id,
    count(*) over same_content as copy_count,
    min(previous_commit) over same_content as previous_commit,
    min(committed_at) over same_content as committed_at,
    bool_or(framing = 'framed') over same_content as is_framed,
    coalesce(contested.has_neighbour, false) as has_neighbour,
    coalesce(contested.has_rival, false) as has_rival,
    coalesce(contested.is_counted, true) as is_counted
from crowded
left join contested on contested.record_id = crowded.record_id
window same_content as (
    partition by content, position, key, table_name, operation
    order by preference nulls last, fault nulls first, crowded.record_id
    rows between unbounded preceding and unbounded following
)
