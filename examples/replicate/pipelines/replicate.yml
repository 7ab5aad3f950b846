description: Merge each catalogued table's changes into the lake, then move its checkpoint.
activities:
  - name: catalogue
    lookup: {from: {connection: tables, table: catalogue}}
  - name: each_table
    for_each:
      items: "{{ activities.catalogue.rows }}"
      parallel: 4
      activities:
        - name: checkpoint
          lookup:
            from:
              connection: tables
              table: checkpoints
              filter: PartitionKey eq {{ item.PartitionKey }} and RowKey eq {{ item.RowKey }}
              columns: {loaded_to: timestamptz}
        - name: high_mark
          lookup:
            connection: erp
            sql: >
              select max(updated_at) as loaded_to from {{ item.PartitionKey | ident }}.{{ item.RowKey | ident }}
              where updated_at <= now()
        - name: changes
          copy:
            from:
              connection: erp
              # The hour's overlap finds rows that committed late, and the key keeps them from doubling.
              query: >
                select * from {{ item.PartitionKey | ident }}.{{ item.RowKey | ident }}
                where updated_at >= cast({{ (activities.checkpoint.first or {}).get('loaded_to') or '-infinity' }} as timestamptz)
                  - interval '1 hour'
              select: "{{ item.columns }}"
            to: {connection: lake, path: "{{ item.PartitionKey }}/{{ item.RowKey }}/"}
            unique_key: "{{ item.key }}"
        - name: move_checkpoint
          copy:
            from:
              query: >
                select {{ item.PartitionKey }} as PartitionKey, {{ item.RowKey }} as RowKey,
                  cast({{ activities.high_mark.first.loaded_to }} as timestamptz) as loaded_to
            to: {connection: tables, table: checkpoints}
            mode: merge
