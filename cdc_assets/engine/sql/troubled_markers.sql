-- Grain: a delivered begin or end marker of a troubled transaction.

select distinct troubled.transaction_id, troubled.commit_position, marks.record_id
from troubled_transactions as troubled
join marks
    on marks.transaction_id = troubled.transaction_id
    and within_span(marks.position, troubled.span_after, troubled.span_through, troubled.unplaced_at)
where marks.kind in ('begin', 'end')
