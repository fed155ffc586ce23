-- Grain: a distinct event that is not settled. Key: record_id.

select record_id, table_name, commit_position, turn, disposition from fates where not is_settled
