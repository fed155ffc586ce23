-- Expressions that several steps share. staging/positions.py explains the control characters in a position.

-- Above every position.
create macro max_position() as chr(127);

-- Above `point` and below any greater position. The id orders those that stand just after one point.
create macro just_after(point, id) as point || chr(2) || coalesce(id, '');

-- The position that a commit stands at, or just after.
create macro base_position(point) as split_part(point, chr(2), 1);

-- Where a transaction without an end marker commits. In a log that interleaves transactions it is only a guess.
create macro unmarked_commit(last_position, previous_commit, commits_later) as
    case when commits_later then just_after(greatest(last_position, previous_commit), '') else last_position end;

-- A guessed commit moves past the newest snapshot that was taken before it.
create macro past_snapshot(point, snapshot_position, id) as case
    when strpos(point, chr(2)) = 0 then point
    when point is not null then just_after(greatest(base_position(point), snapshot_position), id)
end;

-- Whether a commit lies beyond `--as-of`. An open transaction has a cut-off of its own.
create macro is_after_cutoff(point, is_open, cutoff, open_cutoff) as
    point > cutoff or (is_open and point > open_cutoff);

-- A position as the source writes it.
create macro format_position(point) as case
    when point > 'A' and strpos(point, chr(2)) + strpos(point, chr(4)) = 0 then substr(point, 2)
    when strpos(base_position(point), chr(4)) > 0 then nullif(split_part(base_position(point), chr(4), 2), '')
    else nullif(substr(base_position(point), 2), '')
end;

-- One value that sorts by commit, then position, then tie break. A snapshot row's apply order is ''.
create macro apply_order_of(commit_position, rank_in_commit, point, tie_break) as
    commit_position || chr(1) || coalesce(rank_in_commit, '') || chr(1) || point || chr(1) || tie_break;

create macro commit_of(apply_order) as substr(apply_order, 1, strpos(apply_order, chr(1)) - 1);

-- A dump's row repeats no other, so it has its record id in place of a content digest.
create macro is_dumped(content, record_id) as content = record_id;

-- Twins, the equal rows of a table without a key, have the same first part in their keys.
create macro digest_of(key) as substr(key, 1, 32);

create macro is_delete(operation) as operation in ('delete', 'update_before');

create macro is_insert(operation) as operation in ('insert', 'update_after');

-- Whether the records of a commit are settled. `pending_base` is its match in `pending_commits`, if it has one.
create macro is_settled(point, pending_base, pending_from) as
    coalesce(pending_base is null and point < pending_from, false);

-- A checksum of a transaction's counts by table: the sum of each count times its table's `weight`, modulo a prime.
-- It only picks the transactions to count exactly. A miscount escapes once in 2^31, and then the replay objects.
create macro count_checksum(total) as cast(coalesce(total, 0) % 2147483647 as bigint);

-- A transaction with this many events is always counted exactly, so that the checksum's sum cannot overflow.
create macro max_checksummed() as 1000000;

-- Whether a record at `point` belongs to the transaction with this span. Ids are reused, so each use of an id owns a
-- span of positions, which ends at its end marker. A record without a position belongs to the id's last end marker.
create macro within_span(point, span_start, span_end, last_span_end) as
    coalesce(point, last_span_end) > span_start and coalesce(point, last_span_end) <= span_end;
