activities:
  - name: arrived
    copy: {from: {path: "in/*.csv"}, to: {table: arrived}, new_files: true, mode: append}
