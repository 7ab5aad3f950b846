name: shop
test-paths: [data_tests] # tests/ is pytest's
vars:
  day: "{{ now().date() }}"
