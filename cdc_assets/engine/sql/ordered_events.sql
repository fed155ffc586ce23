-- Grain: a distinct event, with its turn and how it stands before any transaction is judged. Key: record_id.

with located as (
    select
        placed.*,
        bounds.table_name is not null as is_in_scope,
        placed.has_rival and survivors.record_id is null as is_conflict,
        displaced.displaced_by,
        case
            when placed.commit_position > $cutoff or (placed.is_open and placed.commit_position > $open_cutoff)
                then 'ahead'
            when placed.operation <> 'snapshot'
                then case when placed.commit_position > coalesce(bounds.boundary, '') then 'within' else 'below' end
            when $is_load then 'within'
            when not bounds.takes_snapshots then 'ahead'
            when placed.position = bounds.boundary then 'within'
            when placed.position < bounds.boundary then 'below'
            else 'ahead'
        end as reach
    from placed_events as placed
    left join bounds on bounds.table_name = placed.table_name
    left join survivors on survivors.record_id = placed.record_id
    left join displaced_events as displaced on displaced.record_id = placed.record_id
)

select
    record_id, table_name, operation, position, key, old_key, transaction_id, commit_position, shape_id, copy_count,
    is_outside, fault_subject,
    reach <> 'within' and commit_position is not null as is_out_of_reach,
    case
        when operation = 'snapshot' then ''
        when operation = 'truncate' then turn_of(commit_position, position, '0')
        when removes(operation) then turn_of(commit_position, position, '1')
        when old_key is not null then turn_of(commit_position, position, '2' || key)
        else turn_of(commit_position, position, '3')
    end as turn,
    case when is_conflict or key is null or position is null then content end as variant,
    case
        when is_conflict then 'conflicting_copy'
        when displaced_by = 'ambiguous_order' then displaced_by
        else fault
    end as fault,
    fault is null and not is_conflict as is_sound,
    coalesce(displaced_by = 'second_load', false) as is_second_load,
    case
        when not is_in_scope then 'out_of_scope'
        when is_conflict then 'conflict'
        when fault is not null or displaced_by = 'ambiguous_order' then 'invalid'
        when reach = 'below' then 'boundary'
        when reach = 'ahead' or displaced_by = 'second_load' then 'withheld'
        else 'candidate'
    end as standing
from located
