-- Grain: a key, with its newest entry among the segments that are being merged.

with versions as (
    select *, row_number() over (partition by table_name, key order by generation desc) as age from segments
)

select
    generation, table_name, key, record_id, turn, shape_id, image, unfilled,
    commit_text, transaction_id, operation, committed_at
from versions
where age = 1
