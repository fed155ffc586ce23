-- Grain: a sound event that another of its key displaces. Key: record_id.

with sound as (
    select placed_events.*
    from placed_events
    left join survivors on survivors.record_id = placed_events.record_id
    where placed_events.key is not null
        and placed_events.fault is null
        and (not placed_events.has_rival or survivors.record_id is not null)
),

changes as (
    select
        record_id,
        count(*) over (partition by table_name, key, commit_position, position, removes(operation)) as tied_events
    from sound
    where is_crowded and operation <> 'snapshot'
),

loads as (
    select
        record_id,
        row_number() over (partition by table_name, key order by position, committed_at nulls last, content) as nth_load
    from sound
    where $is_load and operation = 'snapshot'
)

select record_id, 'ambiguous_order' as displaced_by from changes where tied_events > 1
union all
select record_id, 'second_load' from loads where nth_load > 1
