activities:
  - name: folder
    copy: {from: {table: orders}, to: {path: lake/orders/}, cursor: at_, unique_key: id}
  - name: file
    copy: {from: {table: orders}, to: {path: lake/orders.csv}, cursor: at_, mode: append}
