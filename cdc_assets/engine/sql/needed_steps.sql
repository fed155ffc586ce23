-- Grain: a write that is published, or that a published partial write takes values from. Key: record_id.

with writes as (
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
),

merged_origins as (
    select distinct origin_id from writes where is_partial and (is_live or is_kept_deleted or is_version)
)

select
    writes.*,
    merged_origins.origin_id is not null as needs_merge,
    commit_of(turn) as commit_position,
    commit_of(ended_turn) as ended_commit
from writes
left join merged_origins on merged_origins.origin_id = writes.origin_id
where is_live or is_kept_deleted or is_version or merged_origins.origin_id is not null or record_id < 0
