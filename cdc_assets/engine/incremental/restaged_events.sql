-- Grain: a delivered copy of a pending event, as the present rules stage it.

select * from saved_events where not array_contains($restaged_tables, table_name)

union all

select *
from staged_events
semi join saved_events on saved_events.record_id = staged_events.record_id
where array_contains($restaged_tables, staged_events.table_name)
