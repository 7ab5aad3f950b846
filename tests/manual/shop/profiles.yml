# The project that the manual's examples stand in. What they name and do not declare is here.
shop:
  target: dev
  connections:
    landing: {type: files, path: data/landing}
    lake: {type: files, path: data/lake}
    erp: {type: duckdb, path: erp.duckdb}
    # Examples that name these are only checked.
    app: {type: mongodb, database: app}
    cluster: {type: spark, url: "sc://spark.invalid"}
  outputs:
    dev: {type: duckdb, path: warehouse.duckdb}
