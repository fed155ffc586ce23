dbt_reader:
  target: local
  outputs:
    local:
      type: duckdb
      path: shop.duckdb
