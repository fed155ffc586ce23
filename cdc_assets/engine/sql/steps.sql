-- Grain: what one event does to one key. An update that changes its key is two steps, `retire` and `move`.

select
    due.record_id, due.table_name, due.key, due.turn, due.is_partial, due.is_unfillable,
    case
        when removes(due.operation) then 'remove'
        when due.old_key is not null then 'move'
        when due.operation in ('update', 'upsert') then due.operation
        else 'insert'
    end as action,
    case when due.old_key is not null then due.record_id else pairs.donor_id end as donor_id
from due_events as due
left join pairs on pairs.record_id = due.record_id
where due.operation <> 'truncate'

union all

select record_id, table_name, old_key, turn, false, false, 'retire', null
from due_events
where old_key is not null

union all

select record_id, table_name, key, turn, false, false, 'upsert', null
from carried_rows
