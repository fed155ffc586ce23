-- Grain: an entry of the checkpoint's row state for a twin of a row that a due event removes or rewrites.
-- An insert needs none, since it only adds a twin.

with touched as (
    select table_name, coalesce(old_key, key) as digest from due_events where not is_insert(operation)
)

select *
from twin_state
semi join touched on touched.table_name = twin_state.table_name and touched.digest = digest_of(twin_state.key)
