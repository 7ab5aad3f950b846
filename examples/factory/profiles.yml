factory:
  target: dev
  outputs:
    dev:
      type: duckdb
      connections:
        ls_blob: {type: files, path: blob}
        ls_sql: {type: duckdb, path: shop.duckdb, scripts: ["database/*.sql"]}
    spark:
      type: duckdb
      connections:
        ls_blob: {type: files, path: blob}
        ls_cluster: {type: programs, master: "local[2]"}   # spark-submit, from the PATH
