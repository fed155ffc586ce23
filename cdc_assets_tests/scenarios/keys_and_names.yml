# Keys of several parts and odd types, and names and values that must stay text.

the_parts_of_a_key_do_not_run_together:
  tables: {a: {key: [x, y]}}
  log: |
    100: insert a x=`a,b` y=c v=1; insert a x=a y=`b,c` v=2; insert a x=`a","b` y=c v=3; insert a x=a y=`b","c` v=4
    200: insert a x=ab y="" v=5; insert a x="" y=ab v=6; delete a x=a y=`b,c`; update a x=ab y="" v=7
  rows:
    a: x=`a,b` y=c v=1; x=`a","b` y=c v=3; x=a y=`b","c` v=4; x=ab y="" v=7; x="" y=ab v=6

a_problem_names_its_key:
  tables: {a: {key: [shop, slot]}}
  log: |
    100: update a slot=north shop=42; update b 42
  rows: {a: , b: }
  state: {a: blocked key_not_live, b: blocked key_not_live}
  problems: ['key_not_live a key=`["42","north"]`', key_not_live b key=42]

a_null_part_makes_a_key_missing:
  tables: {a: {key: [shop, slot]}}
  log: |
    100: insert a shop=1 slot=null; update a shop=1 slot=null
  rows: {a: }
  state: {a: blocked missing_key}
  problems: [missing_key a subject=slot, missing_key a subject=slot]

text_keys_differ_by_case_space_and_accent:
  log: |
    100: insert a x; insert a X; insert a `x `; insert a "\u00e9"; insert a "e\u0301"; insert a "null"; insert a "x\u0000"
    200: delete a X; delete a "e\u0301"
  rows:
    a: x; `x `; "\u00e9"; "null"; "x\u0000"

keys_are_equal_by_value_not_by_spelling:
  tables:
    decimal: {columns: {id: "DECIMAL(6,2)"}}
    instant: {columns: {id: TIMESTAMPTZ}}
  log: |
    100: insert decimal 1.5 v=x; update decimal 1.50 v=y
    200: insert instant 2024-01-01T01:00:00+01:00 v=x; update instant 2024-01-01T00:00:00Z v=y
    300: insert untyped 2.0 v=x; update untyped 2 v=y
  rows:
    decimal: 1.50 v=y
    instant: "`2024-01-01 00:00:00+00:00` v=y"
    untyped: 2 v=y

keys_of_other_types_keep_their_values:
  tables: {day: {columns: {id: DATE}}, bytes: {columns: {id: BLOB}}}
  log: |
    100: insert big 9007199254740992; insert big 9007199254740993; insert big -1; delete big 9007199254740992
    200: insert day 19723; insert day -1; insert day 0; delete day 0; insert flag true; insert flag false
    300: insert bytes `AP8=`; insert bytes `AA==`; delete bytes `AA==`; delete flag true
  rows: {big: 9007199254740993; -1, day: 2024-01-01; 1969-12-31, flag: "false", bytes: 00ff}

odd_table_names_stay_text:
  log: |
    100: insert `a"; drop table x; --` 1; insert `../../up` 2; insert `it's *[0]?` 3; insert `a.b` 4
    200: insert Mixed 5; insert mixed 6; insert `k=v/ü` 7; insert problems 8
  rows: {'a"; drop table x; --': 1, ../../up: 2, "it's *[0]?": 3, a.b: 4, Mixed: 5, mixed: 6, k=v/ü: 7, problems: 8}
  history: {../../up: 2 from=100, Mixed: 5 from=200, mixed: 6 from=200}

odd_column_names_stay_text:
  tables: {a: {key: ['the "key"']}}
  log: |
    100: insert a `the "key"`=1 select=x `a.b`=x `it's`=x `$[0]`=x `{x}`=x `%s`=x `a\b`=x `日本`=x
    200: update a `the "key"`=1 `a.b`=y `it's`=?; insert b 1 key=x position=x operation=x image=x table_name=x
    300: update b 1 key=y position=? record_id=1 operation=? image=? table_name=?
  rows:
    a: |
      `the "key"`=1 select=x `a.b`=y `it's`=x `$[0]`=x `{x}`=x `%s`=x `a\b`=x `日本`=x
    b: 1 key=y position=x operation=x image=x table_name=x record_id=1

odd_values_stay_text:
  log: |
    100: insert a 1 v=`'); drop table a; --`; insert a 2 v="null"; insert a 3 v=""; insert a 4 v="\n\t\\\"\u0000\ud83d\uded2"
    200: insert a 5 v="007"; insert a 6 v=`{"a": 1}`
  rows:
    a: |
      1 v=`'); drop table a; --`; 2 v="null"; 3 v=""; 4 v="\n\t\\\"\u0000\ud83d\uded2"; 5 v="007"; 6 v=`{"a": 1}`
