-- Grain: an event of a table that is truncated. Key: record_id.
-- truncate_turn is the first truncate after it that takes effect; tried_truncate the last before it in its own commit.

with weighed as (
    select
        truncates.table_name,
        truncates.turn,
        commit_of(truncates.turn) < stops.stops_at and skips.table_name is null as takes_effect
    from truncates
    join stops on stops.table_name = truncates.table_name
    left join skips on skips.table_name = truncates.table_name and skips.commit_position = commit_of(truncates.turn)
),

turns as (
    select record_id, table_name, turn, cast(null as boolean) as takes_effect
    from steps
    where action <> 'retire' and table_name in (select table_name from truncates)

    union all

    select null, table_name, turn, takes_effect from weighed
),

neighboured as (
    select
        record_id,
        turn,
        lead(case when takes_effect then turn end ignore nulls) over by_table as truncate_turn,
        lag(case when record_id is null then turn end ignore nulls) over by_table as last_truncate
    from turns
    window by_table as (partition by table_name order by turn)
)

select record_id, truncate_turn, case when commit_of(last_truncate) = commit_of(turn) then last_truncate end as tried_truncate
from neighboured
where record_id is not null
