datasets:
  sales: {connection: erp, table: billing.sales}
  customer_file: {connection: landing, path: customers.csv}
