-- Grain: a delivered copy of an event in `row_faults`. It has the columns of `record_faults`.

select
    row_faults.fault, ordered.table_name, ordered.transaction_id, ordered.position, ordered.key, ordered.operation,
    ordered.variant, cast(null as varchar) as fault_subject, ordered.commit_position, ordered.is_out_of_reach,
    coalesce(copies.record_id, ordered.record_id) as record_id
from row_faults
join ordered_events as ordered on ordered.record_id = row_faults.record_id
left join copies on copies.kept_record_id = ordered.record_id
