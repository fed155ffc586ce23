-- Grain: a key that this run leaves live, or a previous row that it ends. The next run builds on the newest entry.
-- A key that ends and is written again has both; the live one is given the higher generation.
-- Twins may share a key, so in a bag the record id follows, behind a character that leaves the keys' order alone.

select
    (2 * $generation + is_live::int)::bigint as generation, table_name,
    case when $is_bag and record_id > 0 then key || chr(1) || record_id else key end as key,
    abs(record_id) as record_id, apply_order, shape_id, case when is_live then image end as image, unfilled, held_types,
    commit_text, transaction_id, operation, committed_at, source_name
from whole
where is_live or record_id < 0
