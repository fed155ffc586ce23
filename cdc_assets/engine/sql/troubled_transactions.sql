-- Grain: a transaction that is not proven whole. Key: transaction_id, span_through.

with miscounted as (
    select distinct transaction_id, span_through from transaction_counts where declared_count <> observed_count
),

judged as (
    select
        suspects.*,
        case
            when declared_total > 0 and observed_total = 0 then 'vanished'
            when counts_by_table and miscounted.transaction_id is not null then 'table_counts'
            when declared_total <> observed_total then 'total_count'
            when lacks_begin then 'no_begin'
            when is_open and $needs_proof then 'open'
        end as trouble
    from suspect_transactions as suspects
    left join miscounted
        on miscounted.transaction_id = suspects.transaction_id
        and miscounted.span_through = suspects.span_through
    where commit_position <= $cutoff and not (is_open and commit_position > $open_cutoff)
)

select transaction_id, span_after, span_through, unplaced_at, commit_position, trouble, declared_total, observed_total
from judged
where trouble is not null
