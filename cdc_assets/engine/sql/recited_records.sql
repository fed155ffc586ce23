-- Grain: a settled record that is the source of a problem and has come again, so that its sources have changed.

select record_id
from cited
where record_id in (select earlier_record_id from met_events union all select earlier_record_id from met_marks)
