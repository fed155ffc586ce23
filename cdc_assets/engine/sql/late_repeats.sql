-- Grain: a table, with how many new records repeat its settled events. Markers count under null.

select table_name, count(distinct record_id) as repeat_count from met_events group by table_name
union all
select null, count(distinct record_id) from met_marks where is_record
