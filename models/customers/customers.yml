datasets:
  customer_file:
    connection: landing
    path: "customers_{{ day }}.csv"
    archive: "done/customers_{{ day }}.csv"
    parameters: [day]
    columns:
      customer_id: text
      name: text
      email: text
      phone: text
      born: date
      joined: date
      spend: decimal(12,2)

models:
  - name: customers
    description: One row a customer, as of the latest day that listed them.
    columns:
      - name: customer_id
        tests: [unique, not_null]
      - name: email
        tests: [not_null]
      - name: segment
        tests:
          - accepted_values: {values: [new, regular, loyal, premium]}
