# Two marts over a Debezium export: one from a SQL file, one from a dbt model. docs/impact.md walks through it.
version: 1
export:
  location: export
  format: debezium
  begins: empty
tables:
  public.customers: {key: [id]}
  public.orders: {key: [id]}
  public.items: {key: [id]}
marts:
  customer_totals:
    database: marts.duckdb
    table: customer_totals
    key: [customer_id]
    sql: customer_totals.sql
  region_revenue:
    database: marts.duckdb
    table: region_revenue
    key: [region]
    dbt: {manifest: dbt/target/manifest.json, model: region_revenue}
