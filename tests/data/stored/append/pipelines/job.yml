activities:
  - name: appended
    copy: {from: {table: orders}, to: {table: appended}, mode: append}
