"""A project with one of most things, for the tests of its page."""

PIPELINE = """
description: Load and publish.
parameters: {breaks: false}
activities:
  - name: refunds
    copy:
      from: {path: refunds.csv}
      to: {table: raw.refunds}
      mode: replace
      mapping: {value: amount}
  - name: marts
    build: +revenue
  - name: each_region
    for_each:
      items: [eu, us]
      activities:
        - name: is_broken
          if:
            condition: "{{ params.breaks and item == 'us' }}"
            then:
              - {name: close_books, sql: "select net_usd from {{ ref('orders') }}"}
            else:
              - {name: pause, wait: 0.05, description: Gives the ledger time.}
  - name: tidy
    depends_on: {each_region: [failed]}
    switch: {value: x, cases: {x: [{name: note, log: tidied}]}}
triggers: [{schedule: "0 7 * * *", timezone: Europe/Warsaw}]
on_failure:
  - {name: tell, log: "{{ error.message }}"}
"""
PROPERTIES = """
datasets:
  order_file: {path: orders.csv, description: As the till writes them.}
  rates: {path: "rates_{{ year }}.csv", parameters: {year: 2027}}
sources:
  - {name: raw, description: Landed as it came., tables: [{name: refunds}]}
models:
  - name: orders
    description: "{{ doc('orders') }}"
    columns:
      - {name: order_id, tests: [unique]}
      - {name: net, description: Less refunds., tests: [not_null]}
"""


def write(shop):
    shop.write("orders.csv", "id,day,total\n1,2027-01-01,10\n2,2027-01-01,20\n")
    shop.write("refunds.csv", "order_id,value\n1,4\n")
    shop.write("rates_2027.csv", "rate\n2\n")
    shop.write("models/docs.md", "{% docs orders %}One row an order.{% enddocs %}")
    shop.write("models/schema.yml", PROPERTIES)
    shop.write(
        "models/staging/clean.sql",
        "{{ config(materialized='ephemeral') }} select o.id as order_id, o.day, o.total * r.rate as total "
        "from {{ dataset('rates') }} r, {{ dataset('order_file') }} o",
    )
    shop.write(
        "models/marts/orders.sql",
        "{{ config(materialized='table') }} select order_id, day, total - coalesce(r.amount, 0) as net "
        "from {{ ref('clean') }} left join {{ source('raw', 'refunds') }} r using (order_id)",
    )
    shop.write(
        "models/marts/revenue.sql",
        "{{ config(materialized='external', location='out/revenue.parquet') }} "
        "select day, sum(net) as revenue from {{ ref('orders') }} group by 1",
    )
    shop.write("pipelines/nightly.yml", PIPELINE)
