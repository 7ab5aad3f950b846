description: Make the source's tables, and the catalogue and checkpoints in Azure Table.
activities:
  - name: source
    sql: {connection: erp, file: erp.sql}
  - name: catalogue
    copy: {from: {path: catalogue.csv}, to: {connection: tables, table: catalogue}, mode: replace}
  - name: checkpoints
    copy:
      from: {path: catalogue.csv, select: [PartitionKey, RowKey]}
      to: {connection: tables, table: checkpoints}
      mode: merge
