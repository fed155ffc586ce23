-- Grain: a step, with the state of its key before it and what follows it. Most sound writes that nothing
-- is published of are left out.
-- `voided` holds the events taken to be no-ops. The fold repeats until they are just those that it finds invalid.

with weighed as (
    select
        steps.record_id, scope.table_number, steps.key, steps.turn, steps.action, steps.is_partial, steps.is_unfillable,
        steps.donor_id,
        voided.record_id is null as is_valid,
        voided.record_id is null and skips.table_name is null as takes_effect,
        steps.action not in ('remove', 'retire') as writes,
        near.truncate_turn,
        near.tried_truncate,
        -- An update that needs a live row proves nothing about one, which spares a round for each such fault.
        case
            when steps.action in ('remove', 'retire') then false
            when steps.donor_id is not null then true
            when steps.is_partial or (steps.action = 'update' and not $upserts) then null
            else true
        end as leaves_live
    from steps
    join scope on scope.table_name = steps.table_name
    join stops on stops.table_name = steps.table_name
    left join voided on voided.record_id = steps.record_id
    left join skips
        on $skips_transactions and skips.table_name = steps.table_name and skips.commit_position = commit_of(steps.turn)
    left join near_truncates as near on near.record_id = steps.record_id
    where steps.turn < stops.stops_at
),

neighboured as (
    select
        *,
        lag(case when takes_effect then leaves_live end ignore nulls) over by_key as was_left_live,
        -- A row lives until the next truncate.
        case when $has_truncates then lag(
            case when takes_effect and leaves_live is not null then coalesce(truncate_turn, topmost()) end ignore nulls
        ) over by_key end as lived_until,
        case when $skips_transactions
            then lag(case when is_valid and leaves_live is not null then turn end ignore nulls) over by_key
        end as tried_turn,
        case when $skips_transactions
            then lag(case when is_valid then leaves_live end ignore nulls) over by_key
        end as tried_live,
        last_value(
            case when takes_effect and writes and (not is_partial or donor_id is not null) then record_id end
            ignore nulls
        ) over (partition by key, table_number order by turn rows between unbounded preceding and current row) as anchor_id,
        lead(case when takes_effect then turn end ignore nulls) over by_key as next_turn,
        lead(
            case when takes_effect and (not is_partial or donor_id is not null) then writes end ignore nulls
        ) over by_key as is_overwritten,
        case when $keeps_deleted
            then lead(case when takes_effect then record_id end ignore nulls) over by_key
        end as next_record_id,
        case when $keeps_deleted
            then lead(case when takes_effect and writes then true end ignore nulls) over by_key
        end as is_rewritten
    from weighed
    -- The key comes first, since a sort is fastest where values differ in their first bytes.
    window by_key as (partition by key, table_number order by turn)
),

judged as (
    select
        *,
        -- Within a skipped commit, events are still judged as if the earlier ones in it had been applied.
        case
            when $skips_transactions and tried_truncate > coalesce(tried_turn, '') then false
            when $skips_transactions and commit_of(tried_turn) = commit_of(turn) then tried_live
            else coalesce(was_left_live and (not $has_truncates or lived_until > turn), false)
        end as was_live
    from neighboured
)

select
    record_id, scope.table_name, key, turn, action, is_partial, is_unfillable, donor_id, anchor_id, was_live,
    takes_effect and writes as is_written,
    case when $has_truncates then least(next_turn, truncate_turn) else next_turn end as ended_turn,
    case when $keeps_deleted and (truncate_turn is null or next_turn < truncate_turn) then next_record_id end
        as ended_by,
    $keeps_deleted and is_rewritten is null as is_last_write
from judged
join scope on scope.table_number = judged.table_number
where scope.has_history
    or record_id < 0
    or not coalesce(is_overwritten, false)
    or not writes
    or donor_id is not null
    or is_unfillable
    or case when action = 'insert' then was_live or is_partial else not was_live end
