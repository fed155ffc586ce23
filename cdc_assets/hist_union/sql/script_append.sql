{# The load of a generated script. Its first pass reads the watermark column alone. #}
{% set mark = "coalesce(%s, -9223372036854775807)" % union.mark %}
-- Insert the rows that the target lacks, at each watermark where the sources have more rows than it has.
insert into {{ union.target }} ({{ union.column_list }})
with source_rows as (
{{ union.source_rows() }}
),
target_rows as (
{{ union.target_rows() }}
),
behind as (
    select mark
    from (
        select {{ mark }} as mark, 1 as lacking from source_rows
        union all
        select {{ mark }} as mark, -1 as lacking from target_rows
    )
    group by mark
    having sum(lacking) > 0
)
{% set where = " where %s in (select mark from behind)" % mark %}
{{ union.render("rows_only_in", left="select * from source_rows" ~ where, right="select * from target_rows" ~ where) }}
