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
        ls_hive: {type: spark, url: "sc://localhost:15002"}   # a Spark Connect server, with Hive support
        ls_databricks: {type: spark, url: "sc://localhost:15002"}
