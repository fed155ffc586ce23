-- Grain: a delivered mark that this run must judge.

select * from carried_marks
union all
select *
from arrived_marks
anti join late_marks as late
    on late.record_id = arrived_marks.record_id
    and late.kind = arrived_marks.kind
    and coalesce(late.transaction_id, '') = coalesce(arrived_marks.transaction_id, '')
