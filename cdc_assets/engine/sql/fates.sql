-- Grain: a distinct event, with its disposition. Key: record_id.
-- A settled event is one that a later batch can change only by forcing a full rebuild.

select
    judged.*,
    skips.table_name is not null and judged.standing = 'candidate' as is_skipped,
    case
        when judged.standing <> 'candidate' then judged.standing
        when voided.record_id is not null then 'invalid'
        when judged.commit_position >= stops.stops_at or skips.table_name is not null then 'withheld'
        else 'applied'
    end as disposition,
    coalesce(judged.operation = 'snapshot' or judged.commit_position <= $settled_through, false) as is_settled
from judged_events as judged
left join stops on stops.table_name = judged.table_name
left join skips on skips.table_name = judged.table_name and skips.commit_position = judged.commit_position
left join voided on voided.record_id = judged.record_id
