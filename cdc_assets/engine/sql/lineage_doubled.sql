-- Grain: that of `lineage`, with each origin followed one link further. Repeating it doubles the reach each time.

select own.record_id, coalesce(parent.origin_id, own.origin_id) as origin_id, parent.record_id is not null as has_moved
from lineage as own
left join lineage as parent on parent.record_id = own.origin_id
