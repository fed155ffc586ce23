-- Grain: a delivered event that this run must judge: those left pending, and new ones that repeat nothing settled.

select * from carried_events
union all
select * from arrived_events anti join met_events on met_events.record_id = arrived_events.record_id
