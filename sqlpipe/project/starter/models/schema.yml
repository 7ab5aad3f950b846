# yaml-language-server: $schema=../.schemas/models.json
models:
  - name: revenue
    description: One row a day.
    columns:
      - name: ordered_on
        tests: [unique, not_null]
