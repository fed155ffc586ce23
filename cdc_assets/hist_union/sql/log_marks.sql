{# Log the sources' watermarks in one statement. #}
insert into {{ log }} (table_name, project_name, inc_value)
values
{% for table, mark in marks.items() %}
    ({{ table | literal }}, 'hist_union', cast({{ "null" if mark is none else mark }} as bigint)){{ "," if not loop.last }}
{% endfor %}
