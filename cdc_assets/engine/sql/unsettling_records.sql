-- Grain: a new record that changes something settled, so that this run cannot build on the earlier one.

select record_id from met_events group by record_id having not bool_or(is_repeat)

union all

select record_id from met_marks where earlier_record_id is null

union all

select record_id from events where operation = 'snapshot'

union all

select events.record_id
from events
anti join carried_events on carried_events.record_id = events.record_id
semi join settled_transactions as settled
    on settled.transaction_id = events.transaction_id and coalesce(events.position, '') <= settled.span_through
