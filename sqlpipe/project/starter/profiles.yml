my_project:
  target: dev
  outputs:
    dev: {type: duckdb, path: warehouse.duckdb}
