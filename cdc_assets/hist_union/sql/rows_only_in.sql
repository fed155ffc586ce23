{# One row a copy that the left side has and the right side lacks. #}
select * from (
{{ left }}
) as left_rows
except all
select * from (
{{ right }}
) as right_rows
