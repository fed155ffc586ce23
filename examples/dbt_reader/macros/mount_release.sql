{# Make a view of each table and report of the current release. CURRENT is read once, so all models see one release. #}
{% macro mount_release(store) %}
  {% if execute %}
    {% set folder = store ~ '/published/' ~ read_file(store ~ '/published/CURRENT') | trim %}
    {% set manifest = fromjson(read_file(folder ~ '/manifest.json')) %}
    {% for name, files in manifest.tables.items() %}
      {% set schema, _, table = name.rpartition('.') %}
      {{ mount(schema or 'main', table, folder, files) }}
    {% endfor %}
    {% for name, files in manifest.reports.items() %}
      {{ mount('cdc', name, folder, files) }}
    {% endfor %}
    {% do log('Reading release ' ~ manifest.release, info=true) %}
  {% endif %}
{% endmacro %}

{% macro mount(schema, table, folder, files) %}
  create schema if not exists {{ identifier(schema) }};
  create or replace view {{ identifier(schema) }}.{{ identifier(table) }} as
  from read_parquet([{% for file in files %}{{ literal(folder ~ '/' ~ file) }}, {% endfor %}], hive_partitioning = false);
{% endmacro %}

{% macro read_file(path) %}
  {{ return(run_query('select content from read_text(' ~ literal(path) ~ ')').rows[0][0]) }}
{% endmacro %}

{% macro literal(text) %}{{ return("'" ~ text | replace("'", "''") ~ "'") }}{% endmacro %}

{% macro identifier(name) %}{{ return('"' ~ name | replace('"', '""') ~ '"') }}{% endmacro %}
