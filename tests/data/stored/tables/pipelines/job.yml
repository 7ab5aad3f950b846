activities:
  - name: appended
    copy: {from: {table: orders}, to: {table: appended}, cursor: id, mode: append}
  - name: merged
    copy: {from: {query: from orders}, to: {table: merged}, cursor: at_, unique_key: id}
