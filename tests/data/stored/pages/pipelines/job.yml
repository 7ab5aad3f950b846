activities:
  - name: paged
    copy: {from: {table: gated}, to: {table: paged}, cursor: id, unique_key: id, page_size: 2}
