factory:
  target: dev
  outputs:
    dev:
      type: duckdb
      connections:
        ls_blob: {type: files, path: blob}
        ls_sql: {type: duckdb, path: shop.duckdb, scripts: ["database/*.sql"]}
