shop:
  target: local
  outputs:
    local:
      type: duckdb
      path: ../marts.duckdb
