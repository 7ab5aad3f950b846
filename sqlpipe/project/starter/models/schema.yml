models:
  - name: revenue
    description: One row a day.
    columns:
      - name: ordered_on
        tests: [unique, not_null]
