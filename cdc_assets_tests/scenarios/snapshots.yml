# Snapshots, the boundary, and loads that overlap the log.

a_transaction_is_above_the_boundary_by_its_commit:
  log: |
    100: insert a 1 v=x; insert a 9; insert a 8 +lost
    200 snapshot: a 1 v=x; a 2 v=x
    300: update a 1 v=y +at=150
  rows: {a: 1 v=y _cdc_position=300 _cdc_operation=update; 2 v=x _cdc_position=200 _cdc_operation=snapshot}
  state: {a: complete through=300 +lost_snapshot_rows}
  counts: applied=3 boundary=2

a_commit_at_the_boundary_is_covered:
  log: |
    200: insert a 1
    200 snapshot: a 1
  rows: {a: 1 _cdc_operation=snapshot}
  state: {a: "complete through=200 at=00:03:20"}
  counts: applied=1 boundary=1

lone_rows_close_their_tables_and_an_unmentioned_table_was_empty:
  log: |
    100 snapshot: a 1; b 1; c 1; c 2; c 3; d 1
    200: insert e 1
  rows: {a: 1, b: 1, c: 1; 2; 3, d: 1, e: 1}

an_open_first_snapshot_is_applied_with_a_doubt:
  log: |
    100 snapshot: a 1; a 2; b 1 +lost; b 2; b 3; c 1; c 2 +lost
    200: insert c 3
  rows: {a: 1; 2, b: 2; 3, c: 1; 3, d: }
  state: {b: unproven open_snapshot, c: unproven open_snapshot, d: unproven open_snapshot}
  problems: [open_snapshot b position=100, open_snapshot c position=100, open_snapshot d position=100]

a_first_row_alone_closes_nothing:
  log: |
    100 snapshot: a 1; a 2 +lost
  rows: {a: 1}
  state: {a: unproven open_snapshot through=100}
  problems: [open_snapshot a]

an_older_producer_closes_every_table_with_its_last_row:
  log: |
    100 snapshot +older: a 1; a 2; b 1; b 2; other 1
  rows: {a: 1; 2, b: 1; 2, c: }

one_other_mark_shows_that_the_producer_is_not_older:
  log: |
    100 snapshot +older: a 1; a 2; other 1 +mark=first_in_data_collection; other 2
  rows: {a: 1; 2}
  state: {a: unproven open_snapshot}
  problems: [open_snapshot a]

tables_wait_for_their_snapshot:
  export: {begins: snapshot}
  rules: {block: skip_transaction}
  log: |
    200: insert a 1
  rows: {a: }
  state: {a: blocked open_snapshot through=null}
  problems: [open_snapshot a position=null]
  counts: withheld=1

a_later_snapshot_replaces_the_table_and_heals_it:
  log: |
    100 snapshot: a 1 v=x; a 2 v=x
    200: insert a 3 +lost; update a 7 v=y
    300 +lost: delete a 2
    400: insert a 4; insert a null
    500 snapshot: a 1 v=z; a 3
    600: insert a 5 v=null
  rows: {a: 1 v=z; 3; 5}
  problems: [missing_key a]
  counts: applied=3 boundary=4 invalid=1

a_later_snapshot_that_is_open_or_silent_replaces_nothing:
  log: |
    100 snapshot: a 1 v=x; b 1 v=x; c 1 v=x
    200 snapshot: a 1 v=y; a 2 v=y; b 1 v=y; b 2 v=y +lost
    300: insert b 3 v=null
  rows: {a: 1 v=y; 2 v=y, b: 1 v=x; 3, c: 1 v=x}
  state: {b: unproven open_snapshot, c: unproven open_snapshot}
  problems: [open_snapshot b position=200, open_snapshot c position=200]
  counts: applied=5 boundary=1 withheld=1

the_last_row_of_a_later_snapshot_is_not_taken_for_a_whole_table:
  log: |
    100 snapshot: a 1; a 2; b 1; b 2
    200 snapshot: a 1 +lost; a 2 +lost; b 1 +lost; b 2
  rows: {a: 1; 2, b: 1; 2}
  state: {a: unproven open_snapshot, b: unproven open_snapshot}
  problems: [open_snapshot a position=200, open_snapshot b position=200]

a_lone_closing_row_closes_the_table_that_led_the_earlier_snapshot:
  log: |
    100 snapshot: a 1; a 2
    200 snapshot: a 2 +mark=last
  rows: {a: 2}
  state: {a: complete through=200}
  counts: applied=1 boundary=2

a_lone_closing_row_closes_its_table_in_a_later_snapshot_that_has_its_first_row:
  log: |
    100 snapshot: a 1; a 2; b 1; b 2
    200 snapshot: a 1; a 2; b 2
  rows: {a: 1; 2, b: 2}
  counts: applied=3 boundary=4

a_gap_affects_only_tables_whose_boundary_is_below_it:
  log: |
    100 snapshot: a 1; b 1
    200 +lost: insert a 2
    300: insert a 3; insert b 3
    400 snapshot: a 1; a 2; a 3
  rows: {a: 1; 2; 3, b: 1}
  state: {a: complete through=400, b: blocked gap_in_log through=100 +open_snapshot}
  problems: [gap_in_log position=200, open_snapshot b position=400]

a_later_snapshot_can_be_ignored:
  rules: {later_snapshot: ignore}
  log: |
    100 snapshot: a 1 v=x; b 1
    200 snapshot: a 1 v=y; a 2
    300: insert a 3 v=null
  rows: {a: 1 v=x; 3, b: 1}
  state: {a: unproven ignored_snapshot}
  counts: applied=3 withheld=2

tables_that_began_empty_take_a_closed_snapshot:
  export: {begins: empty}
  log: |
    100: insert a 1; insert b 1
    200 snapshot: a 2; a 3; b 2; b 3 +lost
  rows: {a: 2; 3, b: 1}
  state: {a: complete +lost_snapshot_rows, b: unproven open_snapshot}
  problems: [open_snapshot b position=200]
  counts: applied=3 boundary=1 withheld=1

tables_that_began_empty_can_ignore_every_snapshot:
  export: {begins: empty}
  rules: {later_snapshot: ignore}
  log: |
    100: insert a 1
    200 snapshot: a 2
  rows: {a: 1}
  state: {a: unproven ignored_snapshot}

a_stated_boundary_places_rows_without_a_position:
  export: {boundary: "150"}
  log: |
    100: insert a 1 v=x
    150 snapshot +no_position: a 1 v=x; a 2 v=x
    200: update a 2 v=y
  rows: {a: 1 v=x _cdc_position=150; 2 v=y _cdc_position=200}
  counts: applied=3 boundary=1

a_stated_boundary_skips_the_start_of_the_log:
  export: {boundary: "200"}
  log: |
    100 +lost: insert a 1
    200: delete a 1
    300: insert a 2
  rows: {a: 2}
  counts: applied=1 boundary=1

snapshot_rows_without_a_position_stand_before_everything:
  log: |
    100: update a 1 v=y
    150 snapshot +no_position +time=0: a 1 v=x; a 2 v=x
  rows: {a: 1 v=y; 2 v=x}

a_conflict_in_the_snapshot_blocks_at_the_bootstrap:
  log: |
    100 snapshot: a 1 v=x; a 2 v=x; a 2 v=y +rival; a 3 v=x
    200: insert a 4
  rows: {a: 1 v=x; 3 v=x}
  state: {a: blocked conflicting_copy through=100}
  problems: [conflicting_copy a position=100 operation=snapshot, conflicting_copy a position=100]
  counts: applied=2 conflict=2 withheld=1

a_fault_in_another_snapshot_than_the_boundary_does_not_block:
  log: |
    100 snapshot: a 1; a null; a 2
    200 snapshot: a 1; a 2
    300 snapshot: a 1; a null v=x; a 2 +lost
  rows: {a: 1; 2}
  state: {a: unproven open_snapshot}
  problems: [missing_key a position=100, missing_key a position=300, open_snapshot a position=300]

changes_are_replayed_on_top_of_an_overlapping_load:
  export: {begins: overlapping_snapshot}
  log: |
    100: insert a 1 v=x; update a 2 v=y; delete a 3; update a 4 v=y
    200 snapshot: a 1 v=loaded; a 2 v=loaded; a 5 v=loaded; b 1; b 2 +lost
  rows: {a: 1 v=x; 2 v=y; 4 v=y; 5 v=loaded, b: 1}
  state: {a: complete +load_overlap, b: unproven unmarked_load +load_overlap}
  counts: applied=8

a_second_load_of_a_key_is_withheld:
  export: {begins: overlapping_snapshot}
  log: |
    100 snapshot +no_position: a 1 v=first; a 2 v=same
    200 snapshot +no_position: a 1 v=second; a 2 v=same
  rows: {a: 1 v=first; 2 v=same}
  state: {a: unproven second_load}
  counts: applied=2 withheld=1 repeat=1
