-- Grain: a delivered mark of a transaction that is not settled.

select marks.*
from marks
join transactions
    on transactions.transaction_id = marks.transaction_id
    and within_span(marks.position, transactions.span_after, transactions.span_through, transactions.unplaced_at)
where transactions.commit_position > $settled_through
