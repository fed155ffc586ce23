# Waivers and quarantine.

a_waived_transaction_applies_what_came:
  log: |
    100: insert a 1; insert a 2 +lost; insert b 1
    200: insert a 3; insert b 3
  waive: [incomplete_transaction a]
  rows: {a: 1; 3, b: }
  state: {a: partial incomplete_transaction through=200, b: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=2/1/1, incomplete_transaction b]

a_waiver_can_uncover_the_next_problem:
  log: |
    100: insert a 1
    200 +lost: insert a 2
    300: insert a 3
    400: update a 2
  waive: [gap_in_log]
  rows: {a: 1; 3}
  state: {a: blocked key_not_live through=300}
  problems: [gap_in_log, key_not_live a]

a_waived_open_transaction_is_applied_but_not_called_complete:
  log: |
    100: insert a 1
    200 +no_end: insert a 2
  waive: [open_transaction a]
  rows: {a: 1; 2}
  state: {a: partial open_transaction through=100}
  problems: [open_transaction a]

a_waived_invalid_event_is_left_out:
  log: |
    100: insert a 1 v=x; insert a 1 v=again; insert a 2; insert b null; insert b 2
    200: update a 1 v=y
  waive: [key_already_live a, missing_key b]
  rows: {a: 1 v=y; 2, b: 2}
  state: {a: partial key_already_live through=200, b: partial missing_key}
  problems: [key_already_live a, missing_key b]
  counts: applied=4 invalid=2

waiving_one_variant_lets_the_other_apply:
  log: |
    100: insert a 1 v=right; insert a 1 v=wrong +rival +file=bad
  waive: [conflicting_copy a +file=bad]
  rows: {a: 1 v=right}
  state: {a: partial conflicting_copy}
  problems: [conflicting_copy a]
  counts: applied=1 conflict=1

waiving_every_variant_applies_none:
  log: |
    100: insert a 1 v=x; insert a 1 v=y +rival; insert a 2 v=x
  waive: [conflicting_copy a]
  rows: {a: 2 v=x}
  state: {a: partial conflicting_copy}
  problems: [conflicting_copy a, conflicting_copy a]

two_variants_that_remain_still_conflict:
  log: |
    100: insert a 1 v=x; insert a 1 v=y +rival; insert a 1 v=z +rival +file=bad
  waive: [conflicting_copy a +file=bad]
  rows: {a: }
  state: {a: blocked conflicting_copy}
  problems: [conflicting_copy a, conflicting_copy a, conflicting_copy a]

a_waived_unreadable_record_stops_blocking:
  rules: {unreadable_record: block}
  log: |
    100: insert a 1
    raw: not JSON
  waive: [unreadable_record]
  rows: {a: 1}
  state: {a: partial unreadable_record through=100}
  problems: [unreadable_record]

a_quarantined_file_lowers_no_table:
  log: |
    100: insert a 1 v=right; insert a 1 v=wrong +rival +file=bad
    raw +file=bad: not JSON
  quarantine: [bad]
  rows: {a: 1 v=right}
  counts: applied=1

quarantine_also_takes_sound_events_away:
  log: |
    100: insert a 1; insert a 2 +file=bad
  quarantine: [bad]
  rows: {a: }
  state: {a: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=2/1/1]
