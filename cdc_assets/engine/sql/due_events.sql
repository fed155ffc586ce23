-- Grain: an event that no fault of a record or a transaction withholds,
-- and that no earlier run has folded. Key: record_id.

select
    judged.record_id, judged.table_name, judged.operation, judged.position, judged.key, judged.old_key,
    judged.commit_position, judged.turn, judged.is_partial, judged.is_unfillable
from judged_events as judged
join first_stops as stops on stops.table_name = judged.table_name
left join first_skips as skips on skips.table_name = judged.table_name and skips.commit_position = judged.commit_position
left join frontiers on frontiers.table_name = judged.table_name
where judged.standing = 'candidate'
    and judged.commit_position < stops.stops_at
    and skips.table_name is null
    and (frontiers.folded_through is null or judged.commit_position > frontiers.folded_through)
