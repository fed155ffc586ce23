{# One row: the missing, late, vanished and edited rows within the scope. Copies of a row are counted one by one. #}
with sided as ({{ union.sided_rows() }}),

copies as (
    select
        mark,
        sum(case when side = 'target' then -1 else 1 end) as lacking,
        sum(case
        {% for side, logged in marks.items() %}
            when side = '{{ side }}' and mark {{ "is not null" if logged is none else "> %d" % logged }} then 1
        {% endfor %}
            else 0
        end) as on_time
    from sided
    where {{ scope.condition("mark") }}
    group by mark, {{ union.aliases | join(", ") }}
),

by_mark as (
    select
        sum(greatest(lacking, 0)) as missing,
        sum(greatest(lacking - on_time, 0)) as late,
        sum(greatest(-lacking, 0)) as vanished
    from copies
    where lacking <> 0
    group by mark
)

select
    coalesce(sum(missing), 0),
    coalesce(sum(late), 0),
    coalesce(sum(vanished), 0),
    coalesce(sum(least(missing, vanished)), 0)
from by_mark
