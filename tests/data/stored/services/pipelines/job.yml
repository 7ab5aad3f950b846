activities:
  - name: documents
    copy: {from: {table: orders}, to: {connection: mongo, table: orders}, cursor: at_, unique_key: id}
  - name: entities
    copy: {from: {query: "select 'p' as PartitionKey, id as RowKey, at_ from orders"}, to: {connection: tables, table: stored}, cursor: at_, unique_key: [PartitionKey, RowKey]}
