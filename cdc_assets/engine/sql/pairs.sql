-- Grain: a partial insert that is the second half of a key change. Key: record_id.

with halves as (
    select due.*
    from due_events as due
    semi join (select * from due_events where is_partial and inserts(operation)) as wanting
        on wanting.table_name = due.table_name and wanting.position = due.position
)

select
    min(case when inserts(operation) then record_id end) as record_id,
    min(case when removes(operation) then record_id end) as donor_id
from halves
group by table_name, commit_position, position
having count(case when inserts(operation) then 1 end) = 1
    and count(case when inserts(operation) and is_partial then 1 end) = 1
    and count(case when removes(operation) then 1 end) = 1
