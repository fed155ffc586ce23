{# One row a source table and watermark that a run reached. Other projects may share the table. #}
create table if not exists {{ log }} (table_name varchar, project_name varchar, inc_value bigint)
