description: Put sample tables in the erp connection, so that the other examples have something to read.
activities:
  - name: tables
    sql: {connection: erp, file: demo/erp.sql}
