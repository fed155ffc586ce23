-- Grain: an event that is invalid given the rows before it. Key: record_id.
-- Where the first trouble stops a table, only its earliest few troubled commits can matter.

with judged as (
    select
        steps.record_id,
        steps.table_name,
        steps.turn,
        case
            when not $upserts and action in ('update', 'remove') and not steps.was_live then 'key_not_live'
            when not $upserts and action = 'move' and not donors.was_live then 'key_not_live'
            when not $upserts and action in ('insert', 'move') and steps.was_live then 'key_already_live'
            when is_unfillable or (is_partial and not coalesce(donors.was_live, steps.was_live)) then 'unavailable_value'
        end as fault
    from folded_steps as steps
    left join donors on donors.record_id = steps.donor_id
),

ranked as (
    select record_id, fault, dense_rank() over (partition by table_name order by commit_of(turn)) as nth_commit
    from judged
    where fault is not null
)

select record_id, fault from ranked where nth_commit <= $troubled_commits
