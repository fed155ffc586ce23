-- Grain: a row that an earlier run left live and that a due event touches. Key: table_name, key.

with touched as (
    select table_name, key from due_events where $is_incremental
    union
    select table_name, old_key from due_events where $is_incremental
),

versions as (
    select row_state.*, row_number() over (partition by table_name, key order by generation desc) as age
    from row_state
    semi join touched on touched.table_name = row_state.table_name and touched.key = row_state.key
)

-- The id is negated because the event that wrote the row may still be among this run's records.
select
    -record_id as record_id, table_name, key, turn, shape_id, image, unfilled,
    commit_text, transaction_id, operation, committed_at
from versions
where age = 1 and image is not null
