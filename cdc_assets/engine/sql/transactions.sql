-- Grain: a transaction, with its commit position. Key: transaction_id, span_through.

with numbered as (
    select transaction_id, series, series_number, case when is_ended and has_events then stands_at end as stands_at
    from unplaced_transactions
    where series is not null

    union all

    select null, series, max(series_number), max(commit_position)
    from settled_transactions
    where series is not null and is_ended and has_events
    group by series
),

neighbours as (
    select
        transaction_id,
        max(stands_at) over (
            partition by series order by series_number rows between unbounded preceding and 1 preceding
        ) as follows
    from numbered
),

guessed as (
    select
        own.*,
        coalesce(own.stands_at, just_after(coalesce(neighbours.follows, $first_snapshot), '')) as guess
    from unplaced_transactions as own
    left join neighbours on neighbours.transaction_id = own.transaction_id
)

select
    guessed.transaction_id, guessed.span_after, guessed.span_through, guessed.unplaced_at,
    case
        when strpos(guess, chr(2)) = 0 then guess
        else just_after(greatest(known_position(guess), eras.snapshot_position), guessed.transaction_id)
    end as commit_position,
    guessed.series, guessed.series_number, guessed.is_ended, guessed.is_open, guessed.has_events, guessed.event_time,
    guessed.committed_at, guessed.observed_total, guessed.declared_total, guessed.counts_by_table, guessed.tallies,
    guessed.lacks_begin
from guessed
left join snapshot_eras as eras on guessed.committed_at > eras.taken_at and guessed.committed_at <= eras.lasts_until
