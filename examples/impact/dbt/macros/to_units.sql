{% macro to_units(cents) -%}
    cast({{ cents }} * 0.01 as decimal(18, 2))
{%- endmacro %}
