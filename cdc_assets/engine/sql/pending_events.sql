-- Grain: a delivered copy of an event that is not settled. The next run judges these again.

select events.*
from events
left join copies on copies.record_id = events.record_id
where coalesce(copies.kept_record_id, events.record_id) in (select record_id from pending_fates)
