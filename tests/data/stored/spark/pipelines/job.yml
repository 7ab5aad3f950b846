activities:
  - name: orders
    copy: {from: {connection: erp, table: orders}, to: {table: orders}, mode: append, cursor: day, lookback: 0}
