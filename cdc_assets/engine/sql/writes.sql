-- Grain: a step that writes a row, with what is published of it. Key: record_id.

select
    steps.record_id, steps.table_name, steps.key, steps.turn, steps.is_partial, steps.ended_turn, steps.ended_by,
    coalesce(lineage.origin_id, steps.anchor_id) as origin_id,
    steps.ended_turn is null as is_live,
    steps.ended_turn is not null and steps.is_last_write as is_kept_deleted,
    case
        when scope.has_history then coalesce(commit_of(steps.ended_turn) <> commit_of(steps.turn), true)
        else false
    end as is_version
from folded_steps as steps
join scope on scope.table_name = steps.table_name
left join lineage on lineage.record_id = steps.anchor_id
where steps.is_written
