shop:
  target: dev
  connections:
    landing: {type: files, path: data/landing}
  outputs:
    dev: {type: duckdb, path: data/warehouse.duckdb}
