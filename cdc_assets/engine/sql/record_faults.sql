-- Grain: a delivered copy of an event that is a conflict or invalid whatever the rows so far.

select
    judged.fault, judged.table_name, judged.transaction_id, judged.position, judged.key, judged.operation,
    judged.variant, judged.fault_subject, judged.commit_position, judged.is_out_of_reach,
    coalesce(copies.record_id, judged.record_id) as record_id
from judged_events as judged
left join copies on copies.kept_record_id = judged.record_id
where judged.standing in ('conflict', 'invalid')
