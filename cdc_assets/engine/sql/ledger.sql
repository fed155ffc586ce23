-- Grain: a distinct event. Key: record_id, that of the copy which stands for it.

select
    events.record_id, events.table_name, events.operation, events.position, events.key, events.old_key,
    events.transaction_id, events.commits_later, events.content, events.fault, events.fault_subject,
    events.shape_id, events.image,
    case when copies.is_framed then 'framed' else events.framing end as framing,
    coalesce(copies.previous_commit, events.previous_commit) as previous_commit,
    coalesce(copies.committed_at, events.committed_at) as committed_at,
    coalesce(copies.copy_count, 1) as copy_count,
    copies.record_id is not null as is_crowded,
    coalesce(copies.has_rival, false) and not ($is_load and events.operation = 'snapshot') as has_rival,
    coalesce(copies.is_counted, true) as is_counted
from events
left join copies on copies.record_id = events.record_id
where copies.record_id is null or copies.kept_record_id = events.record_id
