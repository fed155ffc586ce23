-- Grain: a truncate that is due. Key: table_name, turn.

select table_name, turn, min(record_id) as record_id
from due_events
where operation = 'truncate'
group by table_name, turn
