-- Grain: an event that the kept rows already reflect or have passed, and that this run judges otherwise.

with earlier as (
    select record_id, turn, disposition
    from earlier_fates
    join frontiers on frontiers.table_name = earlier_fates.table_name
    where commit_position <= folded_through
),

present as (
    select record_id, turn, disposition
    from fates
    join frontiers on frontiers.table_name = fates.table_name
    where commit_position <= folded_through and disposition <> 'boundary'
)

(select * from earlier where disposition <> 'boundary' except select * from present)
union all
(select * from present except select * from earlier)
