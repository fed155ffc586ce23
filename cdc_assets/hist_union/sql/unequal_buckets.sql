{# One row a bucket of watermarks whose rows differ between the sources and the target. Nulls are one bucket. #}
with sided as ({{ union.sided_rows() }}),

halves as (
    select
        floor(cast(mark as double) / {{ width }}) as bucket,
        side = 'target' as is_target,
        min(mark) as low,
        max(mark) as high,
        count(*) as row_count,
        {{ sum }} as row_sum
    from sided
    group by floor(cast(mark as double) / {{ width }}), side = 'target'
)

select
    min(low),
    max(high),
    sum(case when is_target then 0 else row_count end),
    sum(case when is_target then row_count else 0 end)
from halves
group by bucket
having count(*) = 1 or min(row_count) <> max(row_count) or min(row_sum) <> max(row_sum)
