{# The watermarks of a generated script. A row that arrived after the load must not raise them. #}
-- Log the highest watermark among the loaded rows of each source, unless it is logged already.
insert into {{ log }} (table_name, project_name, inc_value)
with loaded as (
    select {{ union.mark }} as mark from {{ union.target }}
)
{% for source in union.layout.names.sources %}
select {{ source | literal }}, 'hist_union', max(mark)
from (select {{ union.mark_in(source) }} as mark from {{ union.table(source) }})
where mark in (select mark from loaded)
{{ "union" if not loop.last else "except" }}
{% endfor %}
select table_name, project_name, inc_value from {{ log }}
