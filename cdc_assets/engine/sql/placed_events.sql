-- Grain: a distinct event, with the position of its commit. Key: record_id.

select
    ledger.*,
    case
        when ledger.position is null then case when transactions.is_ended then transactions.commit_position end
        when ledger.operation = 'snapshot' then case when $is_load then '' else ledger.position end
        when ledger.transaction_id is not null then transactions.commit_position
        when ledger.commits_later
            then just_after(greatest(ledger.position, ledger.previous_commit, eras.snapshot_position), '')
        else ledger.position
    end as commit_position,
    coalesce(transactions.is_open, false) as is_open,
    ledger.framing = 'loose' and not coalesce(transactions.is_ended or transactions.is_open, false) as is_outside
from ledger
left join transactions
    on transactions.transaction_id = ledger.transaction_id
    and within_span(ledger.position, transactions.span_after, transactions.span_through, transactions.unplaced_at)
left join snapshot_eras as eras on ledger.committed_at > eras.taken_at and ledger.committed_at <= eras.lasts_until
