-- Grain: a new mark of a snapshot or of a settled transaction.

select * from arrived_marks where kind = 'snapshot'

union all

select arrived_marks.*
from arrived_marks
semi join settled_transactions as settled
    on settled.transaction_id = arrived_marks.transaction_id
    and coalesce(arrived_marks.position, '') <= settled.span_through
