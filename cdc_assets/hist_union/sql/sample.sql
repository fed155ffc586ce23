{# A few rows of a query, each after the count of them all. #}
select count(*) over (), * from ({{ query }}) as offending limit {{ limit }}
