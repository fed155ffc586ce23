-- Grain: a transaction, with what its own records say of its place. Key: transaction_id, span_through.

with totals as (
    select
        transaction_id,
        span_through,
        cast(sum(event_count) as bigint) as event_count,
        max(case when table_name is not null then last_position end) as last_event_position,
        max(last_position) as last_position,
        max(previous_commit) as previous_commit,
        min(committed_at) as committed_at,
        max(at_least) as at_least,
        bool_or(commits_later) as commits_later,
        bool_or(is_framed) as is_framed,
        bool_or(has_begin) as has_begin
    from observed
    group by transaction_id, span_through
),

last_ends as (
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
    coalesce(ends.position, totals.last_event_position, ends.fallback_position) as stands_at,
    ends.series, ends.series_number,
    true as is_ended,
    false as is_open,
    coalesce(totals.event_count, 0) > 0 as has_events,
    totals.committed_at as event_time,
    coalesce(totals.committed_at, ends.committed_at) as committed_at,
    coalesce(totals.event_count, 0) as observed_total,
    coalesce(
        ends.declared_total,
        case when not ends.counts_by_table and totals.at_least > totals.event_count then totals.at_least end
    ) as declared_total,
    ends.counts_by_table,
    coalesce(ends.needs_begin, false) and not coalesce(totals.has_begin, false) as lacks_begin
from end_markers as ends
left join totals on totals.transaction_id = ends.transaction_id and totals.span_through = ends.span_through

union all

select
    totals.transaction_id, coalesce(last_ends.span_through, ''), totals.span_through,
    coalesce(last_ends.span_through, topmost()),
    case
        when totals.last_position is null then begin_hints.fallback_position
        when totals.commits_later then just_after(greatest(totals.last_position, totals.previous_commit), '')
        else totals.last_position
    end,
    begin_hints.series, begin_hints.series_number,
    false,
    totals.is_framed,
    totals.event_count > 0,
    totals.committed_at,
    totals.committed_at,
    totals.event_count,
    null,
    false,
    false
from totals
left join last_ends on last_ends.transaction_id = totals.transaction_id
left join begin_hints on begin_hints.transaction_id = totals.transaction_id
where totals.span_through = topmost() and coalesce(last_ends.span_through, '') <> topmost()
