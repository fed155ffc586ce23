{# The rows of one table, in the union's columns. #}
select
{% for value in values %}
    {{ value }}{{ "," if not loop.last }}
{% endfor %}
from {{ table }}
