{# Insert the copies of each row that the target lacks within the scope. A second run inserts nothing. #}
insert into {{ union.target }} ({{ union.column_list }})
select * from ({{ union.source_rows(exact=True) }}) as source_rows
where {{ scope.condition(union.mark) }}
except all
select * from ({{ union.target_rows() }}) as target_rows
where {{ scope.condition(union.mark) }}
