-- Grain: a transaction that has an end marker. Key: transaction_id, span_through.

with ends as (
    select
        transaction_id,
        position,
        coalesce(position, topmost()) as span_through,
        min(committed_at) as committed_at,
        min(fallback_position) as fallback_position,
        min(series) as series,
        min(series_number) as series_number,
        bool_or(needs_begin) as needs_begin,
        bool_or(marks.table_name is not null) as counts_by_table,
        tally(sum(tally(least(event_count, most_tallied()) * scope.weight))) as tally_of_copies,
        count(case when is_record then 1 end) as copy_count,
        max(case when marks.table_name is null then event_count end) as declared_total,
        min(digest) <> max(digest) as has_differing_copies
    from marks
    left join scope on scope.table_name = marks.table_name
    where kind = 'end'
    group by transaction_id, position
)

select
    *,
    coalesce(lag(span_through) over (partition by transaction_id order by span_through), '') as span_after,
    max(span_through) over (partition by transaction_id order by span_through
        rows between unbounded preceding and unbounded following) as unplaced_at
from ends
