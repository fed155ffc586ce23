-- Grain: a troubled transaction and a table that it touches above the table's boundary.

select
    case when trouble = 'open' then 'open_transaction' else 'incomplete_transaction' end as reason,
    counts.table_name, troubled.transaction_id, troubled.commit_position,
    case trouble when 'table_counts' then declared_count when 'total_count' then declared_total end as declared,
    case when trouble = 'total_count' then observed_total else observed_count end as observed,
    counts.first_record_id
from troubled_transactions as troubled
join transaction_counts as counts
    on counts.transaction_id = troubled.transaction_id and counts.span_through = troubled.span_through
join bounds on bounds.table_name = counts.table_name
where trouble <> 'vanished' and troubled.commit_position > coalesce(bounds.boundary, '')
