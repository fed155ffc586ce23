{# One row a column of the named tables. DuckDB keeps the letter case of a name, and ignores it. #}
select table_schema, table_name, column_name, data_type
from information_schema.columns
where table_catalog = current_database()
    and lower(table_schema) = lower({{ schema | literal }})
    and lower(table_name) in ({% for table in tables %}lower({{ table | literal }}){{ ", " if not loop.last }}{% endfor %})
order by ordinal_position
