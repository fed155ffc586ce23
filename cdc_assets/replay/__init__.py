"""The independent replay: a plain fold in commit order that every release must equal. It shares only `contract`.

`run` is the entry point, and `advance` takes a state through four rounds of tasks:

1. `intake` reads files with `reading`, and shards their records by transaction.
2. `assembly` finds each event's commit, and `dealing` shards the events by key. `ordering` runs them.
3. `fold` and `table_fold` apply each shard's events to rows, and `storing` keeps those. `folding` runs them.
4. `publishing` writes as Parquet the rows that `storing` could not, and `reporting` then gives the outcome.

The rules of docs/semantics.md are in `distinct`, `transactions`, `commit_judge`, `snapshots`, `candidates`, `supply`,
`rows`, `blocking`, `columns`, `published_rows` and `reporting`.

Records travel as Arrow frames (`columnar`, `forms`). The `calm_*` modules, and the `usual*` ones in `reading`, are
short ways through large frames: they settle only what they can prove to be ordinary, and leave the rest to those rules,
one record at a time. The `usual*` ones need the compiled module (`compiled`, `native/`). The other modules move data
between tasks, or keep it between runs.
"""
