-- Grain: a shape that some candidate has.

select
    shape_id,
    min(turn) as first_turn,
    min(case when inserts(operation) or operation in ('snapshot', 'upsert') then turn end) as first_insert
from ordered_events
where standing = 'candidate' and shape_id is not null
group by shape_id
