{# One row a column that only one source has: its number, and its values in that source and in the target. #}
{% for name, source in one_sided %}
select
    {{ loop.index }},
    (select count({{ name | identifier }}) from {{ union.table(source) }}),
    (select count({{ name | identifier }}) from {{ union.target }})
{{ "union all" if not loop.last }}
{% endfor %}
