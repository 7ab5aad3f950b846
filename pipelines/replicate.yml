description: Copy what changed in each table of a catalogue to a Parquet lake. Each table has its own checkpoint.
activities:
  - name: sample_data
    pipeline: sample_erp
  - name: tables
    lookup: {from: {connection: erp, table: sample_erp.catalogue}}
  - name: each_table
    for_each:
      items: "{{ activities.tables.rows }}"
      parallel: 4
      activities:
        - name: sync
          retries: 2
          copy:
            from:
              connection: erp
              table: "{{ item.schema_name }}.{{ item.table_name }}"
              select: "{{ item.column_list }}"
            to: {connection: lake, path: "{{ item.table_name }}/"}
            cursor: updated_at
            unique_key: id
