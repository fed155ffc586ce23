-- Grain: a row change in a bag, with a key for its own twin. Key: record_id, writes.
-- Twins form a stack. An insert takes the place above the top, and any other change acts on the top. If the stack is
-- empty, that place holds no live row, so the fold finds the change invalid.
-- A bag has no upsert but its previous rows, which form the stack again in the order of their last writes.

with changes as (
    select
        changes.record_id, changes.table_name, changes.writes, changes.apply_order, changes.key,
        digest_of(changes.key) as digest,
        changes.action in ('insert', 'move_in', 'upsert') as adds,
        case
            when invalid_events.record_id is not null or changes.action = 'update' then 0
            when changes.writes then 1
            else -1
        end as step,
        skips.table_name is not null as is_skipped
    from row_changes as changes
    left join invalid_events on invalid_events.record_id = changes.record_id
    left join skips on skips.table_name = changes.table_name and skips.commit_position = commit_of(changes.apply_order)
    where changes.table_name in (select table_name from scope where is_bag)
),

stacked as (
    select
        *,
        coalesce(sum(if(is_skipped, 0, step)) over (
            partition by digest, table_name order by apply_order, key rows between unbounded preceding and 1 preceding
        ), 0) as height,
        -- Within a skipped commit, events are judged as if the earlier ones in it had been applied.
        coalesce(sum(if(is_skipped, step, 0)) over (
            partition by digest, table_name, commit_of(apply_order) order by apply_order, key
            rows between unbounded preceding and 1 preceding
        ), 0) as skipped_height
    from changes
)

select record_id, writes, digest || '#' || cast(height + skipped_height + if(adds, 1, 0) as varchar) as key
from stacked
