activities:
  - name: folder
    copy: {from: {table: orders}, to: {path: lake/orders/}, cursor: at_, unique_key: id}
