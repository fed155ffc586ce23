-- Grain: the events of one table that are alike in all that the reports and the choice of columns depend on.

select
    is_settled, table_name, disposition, operation, shape_id, is_sound, is_candidate, is_partial, is_outside,
    is_skipped, is_second_load,
    old_key is not null as changes_key,
    count(*) as event_count,
    cast(sum(copy_count - 1) as bigint) as repeat_count,
    min(turn) as first_turn,
    max(turn) as last_turn,
    -- Positions choose a table's columns only if none of its events is applied.
    min(case when disposition <> 'applied' then position end) as first_position,
    max(case when disposition <> 'applied' then position end) as last_position
from fates
group by
    is_settled, table_name, disposition, operation, shape_id, is_sound, is_candidate, is_partial, is_outside,
    is_skipped, is_second_load, old_key is not null
