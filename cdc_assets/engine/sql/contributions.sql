-- Grain: that of `needed_steps`, with its image and audit values, and the slice whose task will type it.

with images as (
    select
        record_id, key, shape_id, image, cast(null as varchar) as unfilled, transaction_id, operation, committed_at,
        position, cast(null as varchar) as commit_text
    from ledger

    union all

    select record_id, key, shape_id, image, unfilled, transaction_id, operation, committed_at, null, commit_text
    from carried_rows
),

-- As narrow as it can be, since the join holds it in memory.
needed as (
    select
        record_id, turn, origin_id, is_partial, needs_merge, is_live, is_kept_deleted, is_version,
        commit_of(turn) as commit_position,
        slices.first_slice + abs(cast(hash(origin_id) % 1000003 as bigint)) % slices.slice_count as slice,
        case when is_kept_deleted or is_version then spelled(commit_of(ended_turn)) end as ended_text
    from needed_steps
    join slices on slices.table_name = needed_steps.table_name
),

removals as (
    select needed.record_id, ledger.transaction_id, ledger.operation, ledger.committed_at
    from needed_steps as needed
    left join truncates on truncates.table_name = needed.table_name and truncates.turn = needed.ended_turn
    join ledger on ledger.record_id = coalesce(needed.ended_by, truncates.record_id)
    where $keeps_deleted and needed.is_kept_deleted
)

select
    needed.slice, needed.record_id, images.key, needed.turn, needed.origin_id,
    needed.is_partial, needed.needs_merge, needed.is_live, needed.is_kept_deleted, needed.is_version,
    images.shape_id, images.image, images.unfilled, images.transaction_id, images.operation, images.committed_at,
    case
        when images.record_id < 0 then images.commit_text
        when images.operation = 'snapshot' then spelled(images.position)
        else spelled(needed.commit_position)
    end as commit_text,
    needed.ended_text,
    removals.transaction_id as removing_transaction_id,
    removals.operation as removing_operation,
    removals.committed_at as removed_at
from images
join needed on needed.record_id = images.record_id
left join removals on removals.record_id = needed.record_id
