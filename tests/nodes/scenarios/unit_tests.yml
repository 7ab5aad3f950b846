- run: build
  sql: |
    create schema raw;
    create table raw.orders (id int, customer text, amount decimal(10,2), placed date, paid boolean, note varchar(3));
    insert into raw.orders values (1, 'a', 5, '2020-01-01', true, null);
  files:
    dbt_project.yml: "{name: shop, profile: shop, vars: {rate: 2}, unit_tests: {shop: {+tags: quick}}}"
    macros/m.sql: "{% macro label() %}'real'{% endmacro %}"
    models/sources.yml: "sources: [{name: raw, tables: [{name: orders}]}]"
    models/staged.sql: "select * from {{ source('raw', 'orders') }}"
    models/inlined.sql: "{{ config(materialized='ephemeral') }} select id from {{ ref('staged') }}"
    models/over_inlined.sql: "select count(*) as n from {{ ref('inlined') }} as i"
    models/totals.sql: |
      with staged as (select * from {{ ref('staged') }})
      select customer, sum(amount) * {{ var('rate') }} as total, max(placed) as latest, bool_and(paid) as paid,
             {{ label() }} as label, '{{ env_var("SHOP_ZONE", "none") }}' as zone
      from staged group by customer
    models/wrong.sql: "select id, amount from {{ ref('staged') }}"
    models/below_wrong.sql: "select * from {{ ref('wrong') }}"
    models/growing.sql: |
      {{ config(materialized='incremental') }}
      select id, placed from {{ ref('staged') }}
      {% if is_incremental() %} where placed > (select max(placed) from {{ this }}) {% endif %}
    tests/fixtures/two_orders.csv: "id,customer,amount\n1,a,1.10\n2,a,\n"
    tests/fixtures/one_order.sql: "select 7 as id, 'z' as customer, 1.5 as amount, date '2021-01-01' as placed, true as paid"
    models/unit.yml: |
      unit_tests:
        - name: as_dicts
          model: totals
          given:
            - input: ref('staged')
              rows:
                - {customer: "o'hara", amount: 1.25, placed: 2020-01-02, paid: true}
                - {customer: "o'hara", amount: 2, placed: "2020-01-03", paid: false}
                - {CUSTOMER: b}
          expect:
            rows:
              - {customer: b, total: null, latest: null, paid: null}
              - {customer: "o'hara", total: "6.50", latest: 2020-01-03, paid: false}
        - name: as_csv
          model: totals
          given: [{input: "ref('staged')", format: csv, fixture: two_orders}]
          expect:
            format: csv
            rows: |
              customer,total,latest
              a,2.20,
        - name: as_sql
          model: totals
          given: [{input: "ref('staged')", format: sql, fixture: one_order}]
          expect:
            format: sql
            rows: select 'z' as customer, 3.0 as total, date '2021-01-01' as latest, true as paid, 'real' as label, 'none' as zone
        - name: overridden
          model: totals
          overrides: {macros: {label: "'mock'"}, vars: {rate: 10}, env_vars: {SHOP_ZONE: eu}}
          given: [{input: "ref('staged')", rows: [{amount: 1}]}]
          expect: {rows: [{total: "10.00", label: mock, zone: eu}]}
        - name: of_nothing
          model: totals
          given: [{input: "ref('staged')", rows: []}]
          expect: {rows: []}
        - name: of_a_source
          model: staged
          given: [{input: "source('raw', 'orders')", rows: [{id: 1, note: longer}, {id: 1, note: longer}]}]
          expect: {rows: [{id: 1, note: longer}, {id: 1, note: longer}]}
        - name: of_an_ephemeral
          model: over_inlined
          given: [{input: "ref('inlined')", format: sql, rows: "select 1 as id union all select 2"}]
          expect: {rows: [{n: 2}]}
        - name: wrong_value
          model: wrong
          given: [{input: "ref('staged')", rows: [{id: 1, amount: 1}]}]
          expect: {rows: [{id: 1, amount: 1.01}]}
- run: test -s tag:quick,growing wrong
  show: true
  files:
    models/wrong.yml: |
      unit_tests:
        - name: wrong_count
          model: wrong
          given: [{input: "ref('staged')", rows: [{id: 1}, {id: 1}]}]
          expect: {rows: [{id: 1}]}
        - name: wrong_to_expect_none
          model: wrong
          given: [{input: "ref('staged')", rows: [{id: 1}]}]
          expect: {rows: []}
        - name: wrong_column
          model: wrong
          given: [{input: "ref('staged')", rows: [{idd: 1}]}]
          expect: {rows: [{id: 1}]}
        - name: wrong_input
          model: wrong
          given: []
          expect: {rows: [{id: 1}]}
        - name: switched_off
          model: wrong
          config: {enabled: false}
          given: []
          expect: {rows: []}
    models/growing.yml: |
      unit_tests:
        - name: first_run
          model: growing
          overrides: {macros: {is_incremental: false}}
          given: [{input: "ref('staged')", rows: [{id: 1, placed: 2020-01-01}, {id: 2, placed: 2020-01-02}]}]
          expect: {rows: [{id: 1}, {id: 2}]}
        - name: later_run
          model: growing
          overrides: {macros: {is_incremental: true}}
          given:
            - {input: "ref('staged')", rows: [{id: 1, placed: 2020-01-01}, {id: 2, placed: 2020-01-02}]}
            - {input: this, rows: [{id: 1, placed: 2020-01-01}]}
          expect: {rows: [{id: 2}]}
