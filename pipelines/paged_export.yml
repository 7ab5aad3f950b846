description: Export every order to a CSV file, 1,000 rows at a time. Killed part-way, it goes on from its last page.
activities:
  - name: sample_data
    pipeline: sample_erp
  - name: export
    copy:
      from: {connection: erp, table: sample_erp.orders}
      to: {connection: lake, path: exports/orders.csv}
      cursor: updated_at
      unique_key: id
      page_size: 1000
