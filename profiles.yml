shop:
  target: dev
  connections:
    landing: {type: files, path: data/landing}
  outputs:
    dev:
      type: duckdb
      path: data/warehouse.duckdb
      connections:
        erp: {type: duckdb, path: data/erp.duckdb}
        lake: {type: files, path: data/lake}
    postgres:
      <<: &server
        type: postgres
        host: "{{ env_var('PGHOST', 'localhost') }}"
        port: "{{ env_var('PGPORT', '5432') }}"
        dbname: "{{ env_var('PGDATABASE') }}"
        user: "{{ env_var('PGUSER') }}"
        password: "{{ env_var('PGPASSWORD', '') }}"
      schema: analytics
      connections:
        erp: *server
        lake: {type: files, path: data/postgres-lake}
    spark:
      type: spark
      url: "{{ env_var('SPARK_REMOTE', 'sc://localhost:15002') }}"
      schema: "{{ env_var('SPARK_SCHEMA', 'analytics') }}"
      merge: rewrite   # for a cluster with no Delta or Iceberg
      connections:
        erp: {type: duckdb, path: data/erp.duckdb}
        lake: {type: files, path: data/spark-lake}
