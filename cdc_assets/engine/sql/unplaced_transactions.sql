-- Grain: a transaction, with what its own records say of its place. Key: transaction_id, span_through.

with last_ends as (
    select transaction_id, span_through from end_markers where span_through = unplaced_at
),

begin_hints as (
    select transaction_id, min(fallback_position) as fallback_position, min(series) as series,
        min(series_number) as series_number
    from marks
    where kind = 'begin' and position is null
    group by transaction_id
)

select
    ends.transaction_id, ends.span_after, ends.span_through, ends.unplaced_at,
    coalesce(ends.position, observed.last_event_position, ends.fallback_position) as stands_at,
    ends.series, ends.series_number,
    true as is_ended,
    false as is_open,
    coalesce(observed.event_count, 0) > 0 as has_events,
    observed.committed_at as event_time,
    coalesce(observed.committed_at, ends.committed_at) as committed_at,
    coalesce(observed.event_count, 0) as observed_total,
    coalesce(
        ends.declared_total,
        case when not ends.counts_by_table and observed.at_least > observed.event_count then observed.at_least end
    ) as declared_total,
    ends.counts_by_table,
    ends.copy_count > 0
        and not ends.has_differing_copies
        and coalesce(observed.event_count, 0) < most_tallied()
        and ends.tally_of_copies = tally(ends.copy_count * observed.tally) as tallies,
    coalesce(ends.needs_begin, false) and not coalesce(observed.has_begin, false) as lacks_begin
from end_markers as ends
left join observed on observed.transaction_id = ends.transaction_id and observed.span_through = ends.span_through

union all

select
    observed.transaction_id, coalesce(last_ends.span_through, ''), observed.span_through,
    coalesce(last_ends.span_through, topmost()),
    case
        when observed.last_position is null then begin_hints.fallback_position
        when observed.commits_later then just_after(greatest(observed.last_position, observed.previous_commit), '')
        else observed.last_position
    end,
    begin_hints.series, begin_hints.series_number,
    false,
    observed.is_framed,
    observed.event_count > 0,
    observed.committed_at,
    observed.committed_at,
    observed.event_count,
    null,
    false,
    false,
    false
from observed
left join last_ends on last_ends.transaction_id = observed.transaction_id
left join begin_hints on begin_hints.transaction_id = observed.transaction_id
where observed.span_through = topmost() and coalesce(last_ends.span_through, '') <> topmost()
