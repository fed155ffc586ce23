# Whether a transaction is whole, and gaps in the log.

a_lost_event_freezes_every_table_that_its_transaction_touches:
  log: |
    100: insert a 1 v=x; insert b 1; insert c 1
    200: update a 1 v=y; insert a 2 +lost; insert b 2
    300: insert b 3; insert c 3
  rows: {a: 1 v=x, b: 1, c: 1; 3}
  state:
    a: blocked incomplete_transaction through=100
    b: blocked incomplete_transaction through=100
    c: complete through=300
  problems:
    - incomplete_transaction a transaction=2 position=200 counts=2/1/1
    - incomplete_transaction b transaction=2 position=200 counts=1/1/0
  counts: applied=4 withheld=3

a_repeat_does_not_stand_in_for_a_lost_event:
  log: |
    100: insert a 1 +twice; insert a 2 +lost; insert b 1 +lost
  rows: {a: , b: }
  state: {a: blocked incomplete_transaction through=null, b: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=2/1/1, incomplete_transaction b counts=1/0/1]

a_surplus_is_a_negative_missing_count:
  log: |
    100: insert a 1; insert b 1 +extra
  rows: {a: , b: }
  state: {a: blocked incomplete_transaction, b: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=1/1/0, incomplete_transaction b counts=0/1/-1]

a_surplus_in_one_table_does_not_make_up_for_a_loss_in_another:
  log: |
    100: insert a 1; insert a 2 +lost; insert b 1; insert b 2 +extra
  rows: {a: , b: }
  state: {a: blocked incomplete_transaction, b: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=2/1/1, incomplete_transaction b counts=1/2/-1]

a_repeated_end_marker_does_not_count_twice:
  log: |
    100 +twice: insert a 1; insert a 2 +extra
  rows: {a: }
  state: {a: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=1/2/-1]

tables_out_of_scope_are_not_judged:
  log: |
    100: insert a 1; insert other 1 +lost
    200: insert other 2 +lost
    300:
  rows: {a: 1}
  state: {a: complete through=300}

differing_end_markers_need_the_largest_counts:
  log: |
    100: insert a 1; insert a 2 +extra
    100 +link=null +no_begin: insert a 1; insert a 2
    200: insert b 1; insert b 2 +lost
    200 +link=100 +no_begin: insert b 1
  rows: {a: 1; 2, b: }
  state: {b: blocked incomplete_transaction through=100}
  problems:
    - conflicting_marker transaction=1 position=100
    - conflicting_marker transaction=2 position=200
    - incomplete_transaction b counts=2/1/1

a_total_count_includes_tables_out_of_scope:
  log: |
    100 +total_only: insert a 1; insert b 1; insert other 1
    200 +total_only: insert a 2; insert other 2; insert b 2 +lost
    300: insert b 3
  rows: {a: 1, b: 1; 3}
  state: {a: blocked incomplete_transaction through=100, b: unproven unbounded_transaction through=300}
  problems: [incomplete_transaction a transaction=2 counts=3/2/1]

a_total_count_without_any_event_is_a_gap:
  log: |
    100: insert a 1
    200 +total_only: insert a 2 +lost
    300: insert a 3
  rows: {a: 1}
  state: {a: blocked gap_in_log through=100}
  problems: [gap_in_log position=200 transaction=null]

counts_need_no_begin_marker:
  log: |
    100 +no_begin: insert a 1
  rows: {a: 1}

an_open_tail_stops_only_the_tables_seen_in_it:
  log: |
    100: insert a 1; insert b 1
    200 +no_end: insert a 2; insert a 3; insert b 2 +lost
  rows: {a: 1, b: 1}
  state: {a: blocked open_transaction through=100, b: complete through=100}
  problems: [open_transaction a transaction=2 position=102 counts=-/2/-]

a_lone_begin_marker_stops_nothing:
  log: |
    100: insert a 1
    200 +no_end: insert a 2 +lost
  rows: {a: 1}
  state: {a: complete through=100}

an_overtaken_open_transaction_casts_doubt_on_the_other_tables:
  log: |
    100: insert a 1; insert b 1
    200 +no_end: insert a 2
    300 +link=100: insert b 3
  rows: {a: 1, b: 1; 3}
  state: {a: blocked open_transaction through=100, b: unproven unbounded_transaction through=300}
  problems: [open_transaction a]

a_lost_end_marker_is_also_a_gap:
  log: |
    100: insert a 1; insert b 1
    200 +no_end: insert a 2
    300: insert b 3
  rows: {a: 1, b: 1}
  state: {a: blocked open_transaction through=100, b: blocked gap_in_log through=100}
  problems: [open_transaction a position=101, gap_in_log position=200]

a_lost_transaction_blocks_every_table:
  log: |
    100: insert a 1; insert b 1
    200 +lost: insert c 1
    300: insert other 1; insert other 2
    400: insert a 2
  rows: {a: 1, b: 1}
  state: {a: blocked gap_in_log through=100, b: blocked gap_in_log through=100}
  problems: [gap_in_log position=200 transaction=null]
  counts: applied=2 withheld=1 out_of_scope=2

a_gap_can_be_only_listed:
  rules: {gap: list}
  log: |
    100: insert a 1
    200 +lost: insert a 2
    300: insert a 3
  rows: {a: 1; 3, b: }
  state: {a: partial gap_in_log through=300, b: partial gap_in_log}
  problems: [gap_in_log position=200]

a_change_outside_any_transaction_is_applied_with_a_doubt:
  log: |
    100: insert a 1; insert b 1
    200 +loose: insert a 2
  rows: {a: 1 _cdc_position=100; 2 _cdc_position=101, b: 1}
  state: {a: unproven outside_transaction through=101, b: complete through=101}

waived_completeness_applies_whatever_came:
  rules: {completeness: waived}
  log: |
    100: insert a 1; insert a 2 +lost
    200 +no_end: insert b 1
  rows: {a: 1, b: 1}
  state:
    a: partial incomplete_transaction through=101 +completeness_waived
    b: unproven completeness_waived through=101
  problems: [incomplete_transaction a counts=2/1/1]

waived_completeness_still_lists_a_gap_between_markers:
  rules: {completeness: waived}
  log: |
    100: insert a 1
    200 +lost: insert a 2
    300: insert a 3
  rows: {a: 1; 3}
  state: {a: partial gap_in_log +completeness_waived}
  problems: [gap_in_log position=200]

waived_completeness_sees_no_gap_without_end_markers:
  rules: {completeness: waived}
  log: |
    100 +no_end +no_begin: insert a 1
    200 +no_end +no_begin: insert a 2
  rows: {a: 1; 2}
  state: {a: unproven completeness_waived}

wal2json_needs_the_begin_marker:
  producer: wal2json
  log: |
    100: insert a 1; insert b 1
    200 +no_begin: insert a 2
    300: insert b 3
  rows: {a: 1, b: 1; 3}
  state: {a: blocked incomplete_transaction through=0/100, b: unproven unbounded_transaction through=0/300}
  problems: [incomplete_transaction a transaction=2 position=0/200 counts=-/1/-]

wal2json_places_an_open_transaction_by_its_begin_marker:
  producer: wal2json
  log: |
    100: insert a 1
    200 +id=3: insert a 2 +at=150
    300 +id=2 +no_end: insert a 3 +at=110
  rows: {a: 1; 2}
  state: {a: blocked open_transaction through=0/200}
  problems: [open_transaction a transaction=2 position=0/300 counts=-/1/-]

mysql_places_a_transaction_without_events_among_its_gtids:
  producer: mysql
  log: |
    100: insert a 1
    200: insert a 2
    300: insert a 3 +lost
    400: insert a 4; insert b 4
  rows: {a: 1; 2, b: 4}
  state: {a: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=1/0/1]

mysql_places_a_first_transaction_without_events_just_after_the_snapshot:
  producer: mysql
  log: |
    100 snapshot: a 1
    200: insert a 2 +lost
    300: insert a 3
  rows: {a: 1}
  state: {a: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=1/0/1]

mysql_places_a_first_transaction_without_events_at_the_start:
  producer: mysql
  log: |
    100: insert a 1 +lost
    200: insert a 2
  rows: {a: }
  state: {a: blocked incomplete_transaction through=null}
  problems: [incomplete_transaction a counts=1/0/1]

mysql_without_gtids_places_it_by_its_offset:
  producer: mysql_without_gtids
  log: |
    100 snapshot: a 1; b 1
    200: insert a 2 +lost
    300: insert a 3; insert b 3
    400: insert b 4 +lost
    500: insert b 5
  rows: {a: 1, b: 1; 3}
  state: {a: blocked incomplete_transaction, b: blocked incomplete_transaction}
  problems: [incomplete_transaction a counts=1/0/1, incomplete_transaction b counts=1/0/1]

a_mysql_truncate_needs_no_markers:
  producer: mysql
  log: |
    100: insert a 1
    200 +alone: truncate a
    300: insert a 2
  rows: {a: 2}
