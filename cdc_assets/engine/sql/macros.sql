-- Expressions that several steps share. formats/positions.py explains the control characters.

-- Above every position.
create macro topmost() as chr(127);

-- Above `point` and below any greater position. The id orders those that stand after one point.
create macro just_after(point, id) as point || chr(2) || coalesce(id, '');

-- The position that a commit stands at, or just after.
create macro known_position(point) as split_part(point, chr(2), 1);

create macro spelled(point) as case
    when point > 'A' and strpos(point, chr(2)) + strpos(point, chr(4)) = 0 then substr(point, 2)
    when strpos(known_position(point), chr(4)) > 0 then nullif(split_part(known_position(point), chr(4), 2), '')
    else nullif(substr(known_position(point), 2), '')
end;

-- An event's turn is one value that sorts as its commit, its position and its rank do. A snapshot row's is ''.
create macro turn_of(commit_position, point, tie_break) as commit_position || chr(1) || point || chr(1) || tie_break;

create macro commit_of(turn) as split_part(turn, chr(1), 1);

create macro removes(operation) as operation in ('delete', 'update_before');

create macro inserts(operation) as operation in ('insert', 'update_after');

-- A checksum of a transaction's counts by table: the sum of each count times its table's `weight`, modulo a prime.
-- It only picks the transactions that are counted exactly. A miscount escapes once in 2^31, and then the replay objects.
create macro tally(total) as cast(coalesce(total, 0) % 2147483647 as bigint);

-- From this count on, a tally proves nothing.
create macro most_tallied() as 1000000;

-- Whether a record at `point` falls to the transaction with this span. Ids are reused, so each has a span of its own.
create macro within_span(point, span_after, span_through, unplaced_at) as
    coalesce(point, unplaced_at) > span_after and coalesce(point, unplaced_at) <= span_through;
