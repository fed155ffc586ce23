# A dbt project that reads the current release where it lies.
#
#   cdc-assets demo
#   CDC_STORE=$PWD/cdc-demo/.cdc; export CDC_STORE
#   cd examples/dbt_reader && dbt build
name: dbt_reader
profile: dbt_reader
flags:
  send_anonymous_usage_stats: false
on-run-start:
  - "{{ mount_release(env_var('CDC_STORE')) }}"
models:
  +materialized: table
