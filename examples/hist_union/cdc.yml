version: 1
hist_union:
  database: warehouse.duckdb
  tables:
    - shop.products_hist   # the two sources have different columns
    - shop.orders          # only its backfill exists so far
    - shop.lists
  full_load: [lists]
