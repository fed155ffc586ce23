-- Grain: a new event and a settled one with the same identity. Only a plain repeat leaves what is settled as it was.

with settled as (
    select * from earlier_events anti join carried_events on carried_events.record_id = earlier_events.record_id
)

select
    arrived.record_id,
    settled.record_id as earlier_record_id,
    arrived.table_name,
    arrived.content = settled.content
        and arrived.framing = settled.framing
        and arrived.shape_id is not distinct from settled.shape_id
        and arrived.fault is not distinct from settled.fault
        and arrived.previous_commit is not distinct from settled.previous_commit
        and arrived.committed_at is not distinct from settled.committed_at as is_repeat
from settled
join arrived_events as arrived
    on arrived.table_name = settled.table_name
    and arrived.position = settled.position
    and coalesce(arrived.key, cast(arrived.content as varchar)) = coalesce(settled.key, cast(settled.content as varchar))
    and arrived.operation = settled.operation
