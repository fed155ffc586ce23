{# The empty target of a generated script. #}
create table if not exists {{ union.target }} as
{{ union.source_rows() }}
with no data
