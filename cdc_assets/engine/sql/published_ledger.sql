-- Grain: a distinct event, as a release shows it. `turn` sorts a table's events into the order in which they apply.

select
    table_name, spelled(position) as position, key, operation, old_key, transaction_id, disposition, turn, record_id
from fates
where is_settled = $settled
