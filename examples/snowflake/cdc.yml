# Snowflake streams, from unloaded files to a proof. docs/impact.md walks through it.
version: 1
export:
  location: export
  format: snowflake
  begins: empty  # the streams are created with SHOW_INITIAL_ROWS, so their first batch inserts every row
tables:
  SHOP.ORDERS: {key: [ID]}
  SHOP.ITEMS: {key: [ID]}
marts:
  customer_totals:
    database: marts.duckdb
    table: customer_totals
    key: [customer]
    sql: customer_totals.sql
