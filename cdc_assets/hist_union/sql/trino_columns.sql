{# One row a column of the named tables. Plain equality spares the connector a listing of the whole catalog. #}
select table_name, column_name, data_type
from information_schema.columns
where table_schema = {{ schema | literal }} and table_name in ({{ tables | map("literal") | join(", ") }})
order by ordinal_position
