-- Grain: that of `needed_steps`, with its image and audit values, and the slice whose task will type it.

with images as (
    select
        record_id, shape_id, image, cast(null as varchar) as unfilled, transaction_id, operation, committed_at,
        case when operation = 'snapshot' then spelled(position) end as commit_text
    from ledger
    where record_id in (select record_id from needed_steps)  -- so that a join which spills has less to spill

    union all

    select record_id, shape_id, image, unfilled, transaction_id, operation, committed_at, commit_text
    from carried_rows
),

removals as (
    select needed.record_id, ledger.transaction_id, ledger.operation, ledger.committed_at
    from needed_steps as needed
    left join truncates on truncates.table_name = needed.table_name and truncates.turn = needed.ended_turn
    join ledger on ledger.record_id = coalesce(needed.ended_by, truncates.record_id)
    where $keeps_deleted and needed.is_kept_deleted
)

select
    slices.first_slice + abs(hash(needed.origin_id) % slices.slice_count) as slice,
    needed.record_id, needed.key, needed.turn, needed.origin_id,
    needed.is_partial, needed.needs_merge, needed.is_live, needed.is_kept_deleted, needed.is_version,
    images.shape_id, images.image, images.unfilled, images.transaction_id, images.operation, images.committed_at,
    coalesce(images.commit_text, spelled(needed.commit_position)) as commit_text,
    case when not needed.is_live then spelled(needed.ended_commit) end as ended_text,
    removals.transaction_id as removing_transaction_id,
    removals.operation as removing_operation,
    removals.committed_at as removed_at
from images
join needed_steps as needed on needed.record_id = images.record_id
join slices on slices.table_name = needed.table_name
left join removals on removals.record_id = needed.record_id
