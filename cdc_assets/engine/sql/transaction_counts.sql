-- Grain: a transaction and a table in scope that it touches. Key: transaction_id, span_through, table_name.

with claims as (
    select transaction_id, coalesce(position, topmost()) as span_through, table_name, event_count as declared,
        0 as observed, cast(null as bigint) as record_id
    from marks
    where kind = 'end'

    union all

    select transaction_id, span_through, table_name, 0, event_count, first_record_id
    from observed
)

select
    transaction_id, span_through, table_name,
    max(declared) as declared_count,
    max(observed) as observed_count,
    min(record_id) as first_record_id
from claims
where table_name in (select table_name from scope)
group by transaction_id, span_through, table_name
