sources:
  - name: erp
    schema: main
    tables: [{name: people}]
