# The values under `chosen` are what `dbt ls` (dbt-core 1.11) gave for each set of flags.
files:
  dbt_project.yml: |
    name: shop
    profile: shop
    models:
      shop:
        staging: {+tags: staging}
        marts: {+materialized: table, +meta: {owner: finance, pii: true}, core: {+schema: core, +group: money}}
  packages.yml: "packages: [{local: dbt_packages/extra}]"
  dbt_packages/extra/dbt_project.yml: "name: extra"
  dbt_packages/extra/models/calendar.sql: select 1 as id
  seeds/countries.csv: "id\n1\n"
  models/staging/stg_orders.sql: "select * from {{ source('raw', 'orders') }}"
  models/staging/stg_people.sql: "{{ config(tags=['nightly']) }} select * from {{ source('raw', 'people') }}, {{ ref('countries') }}"
  models/marts/core/orders.sql: "{{ config(materialized='incremental', unique_key=['id']) }} select * from {{ ref('stg_orders') }}"
  models/marts/people.sql: "{{ config(tags='nightly') }} select * from {{ ref('stg_people') }}"
  models/marts/report.sql: "select * from {{ ref('orders') }}, {{ ref('people') }}, {{ ref('calendar') }}"
  models/dim_v1.sql: select 1 as id
  models/dim_v2.sql: select 2 as id
  snapshots/history.sql: |
    {% snapshot people_history %}
    {{ config(unique_key='id', strategy='check', check_cols='all') }} select * from {{ ref('people') }}
    {% endsnapshot %}
  tests/orders_match.sql: "select * from {{ ref('orders') }} except select * from {{ ref('stg_orders') }}"
  analyses/adhoc.sql: "select * from {{ ref('report') }}"
  models/staging/sources.yml: |
    sources:
      - name: raw
        tags: [landed]
        tables:
          - {name: orders, columns: [{name: id, data_tests: [{not_null: {name: raw_has_id}}]}]}
          - {name: people}
  models/schema.yml: |
    groups: [{name: money, owner: {name: finance}}]
    models:
      - name: orders
        config: {access: public}
        columns:
          - name: id
            config: {tags: [key]}
            data_tests:
              - unique: {config: {severity: warn}}
              - relationships: {name: has_person, arguments: {to: "ref('people')", field: id}}
      - {name: dim, versions: [{v: 1}, {v: 2}]}
    unit_tests:
      - {name: keeps_people, model: people, given: [{input: "ref('stg_people')", rows: []}], expect: {rows: []}}
    exposures:
      - {name: board, type: dashboard, owner: {name: finance}, depends_on: ["ref('orders')", "source('raw', 'people')"]}
  selectors.yml: |
    selectors:
      - {name: short, definition: "tag:nightly+"}
      - {name: keyed, definition: {tag: staging}}
      - name: full
        definition: {method: fqn, value: report, parents: true, parents_depth: 1, exclude: [{method: package, value: extra}]}
      - name: nested
        definition:
          union:
            - intersection: [{method: path, value: models/marts}, "config.materialized:table"]
            - {method: source, value: raw.orders, children: true, children_depth: 1, indirect_selection: empty}
            - exclude: [report, "tag:absent"]
      - name: inherited
        definition: {union: [{method: selector, value: keyed}, {method: fqn, value: people, childrens_parents: true}]}
chosen:
  "": "exposure:shop.board extra.calendar shop.countries shop.dim.v1 shop.dim.v2 shop.has_person shop.history.people_history shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.staging.raw_has_id shop.staging.stg_orders shop.staging.stg_people shop.unique_orders_id source:shop.raw.orders source:shop.raw.people unit_test:shop.keeps_people"
  "-s orders": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s +orders": "shop.has_person shop.marts.core.orders shop.orders_match shop.staging.raw_has_id shop.staging.stg_orders shop.unique_orders_id source:shop.raw.orders"
  "-s orders+": "exposure:shop.board shop.has_person shop.marts.core.orders shop.marts.report shop.orders_match shop.unique_orders_id"
  "-s 1+report": "extra.calendar shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s stg_people+1": "shop.has_person shop.marts.people shop.staging.stg_people unit_test:shop.keeps_people"
  "-s stg_people+2": "shop.has_person shop.history.people_history shop.marts.people shop.marts.report shop.staging.stg_people unit_test:shop.keeps_people"
  "-s @stg_orders": "exposure:shop.board extra.calendar shop.countries shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.staging.raw_has_id shop.staging.stg_orders shop.staging.stg_people shop.unique_orders_id source:shop.raw.orders source:shop.raw.people unit_test:shop.keeps_people"
  "-s stg_* people": "shop.has_person shop.marts.people shop.orders_match shop.staging.stg_orders shop.staging.stg_people unit_test:shop.keeps_people"
  "-s *_orders": "shop.orders_match shop.staging.stg_orders"
  "-s marts": "shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s marts.core": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s shop.marts.*": "shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s shop.marts.core.orders": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s extra": "extra.calendar"
  "-s fqn:calendar+": "extra.calendar shop.marts.report"
  "-s +report,tag:nightly": "shop.has_person shop.marts.people shop.staging.stg_people unit_test:shop.keeps_people"
  "-s tag:night*": "shop.has_person shop.marts.people shop.staging.stg_people unit_test:shop.keeps_people"
  "-s tag:key": "shop.has_person shop.unique_orders_id"
  "-s tag:landed": "shop.staging.raw_has_id source:shop.raw.orders source:shop.raw.people"
  "-s tag:staging tag:absent": "shop.orders_match shop.staging.stg_orders shop.staging.stg_people"
  "-s +report --exclude tag:staging source:*": "extra.calendar shop.countries shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.unique_orders_id unit_test:shop.keeps_people"
  "--exclude orders tag:absent": "exposure:shop.board extra.calendar shop.countries shop.dim.v1 shop.dim.v2 shop.history.people_history shop.marts.people shop.marts.report shop.staging.raw_has_id shop.staging.stg_orders shop.staging.stg_people source:shop.raw.orders source:shop.raw.people unit_test:shop.keeps_people"
  "-s models/marts": "shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s path:models/marts/people.sql": "shop.has_person shop.marts.people unit_test:shop.keeps_people"
  "-s models/*/stg_orders.sql": "shop.orders_match shop.staging.stg_orders"
  "-s models/schema.yml": "exposure:shop.board shop.dim.v1 shop.dim.v2 shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s people.sql": "shop.has_person shop.marts.people unit_test:shop.keeps_people"
  "-s file:history": "shop.history.people_history"
  "-s source:raw": "shop.staging.raw_has_id source:shop.raw.orders source:shop.raw.people"
  "-s source:raw.people+": "exposure:shop.board shop.has_person shop.history.people_history shop.marts.people shop.marts.report shop.staging.stg_people source:shop.raw.people unit_test:shop.keeps_people"
  "-s source:shop.raw.orders": "shop.staging.raw_has_id source:shop.raw.orders"
  "-s package:extra": "extra.calendar"
  "-s package:this,resource_type:seed": "shop.countries"
  "-s config.materialized:incremental": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s config.materialized:snapshot config.materialized:seed": "shop.countries shop.history.people_history"
  "-s config.schema:core": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s config.unique_key:id": "shop.has_person shop.history.people_history shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s config.meta.owner:finance": "shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s config.meta.pii:true": "shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "-s config.severity:warn": "shop.unique_orders_id"
  "-s config.tags:nightly": "shop.has_person shop.marts.people shop.staging.stg_people unit_test:shop.keeps_people"
  "-s test_type:generic": "shop.has_person shop.staging.raw_has_id shop.unique_orders_id"
  "-s test_type:singular": "shop.orders_match"
  "-s test_type:data": "shop.has_person shop.orders_match shop.staging.raw_has_id shop.unique_orders_id"
  "-s test_type:unit": "unit_test:shop.keeps_people"
  "-s test_name:unique": "shop.unique_orders_id"
  "-s unit_test:keeps*": "unit_test:shop.keeps_people"
  "-s resource_type:snapshot": "shop.history.people_history"
  "-s exposure:board": "exposure:shop.board"
  "-s +exposure:*": "exposure:shop.board shop.has_person shop.marts.core.orders shop.orders_match shop.staging.raw_has_id shop.staging.stg_orders shop.unique_orders_id source:shop.raw.orders source:shop.raw.people"
  "-s group:money": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s access:public": "shop.has_person shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s dim": "shop.dim.v1 shop.dim.v2"
  "-s dim.v1": "shop.dim.v1"
  "-s dim_v2": "shop.dim.v2"
  "-s version:latest": "shop.dim.v2"
  "-s version:old": "shop.dim.v1"
  "-s +report --resource-type model seed": "extra.calendar shop.countries shop.marts.core.orders shop.marts.people shop.marts.report shop.staging.stg_orders shop.staging.stg_people"
  "-s +report --exclude-resource-type test": "extra.calendar shop.countries shop.marts.core.orders shop.marts.people shop.marts.report shop.staging.stg_orders shop.staging.stg_people source:shop.raw.orders source:shop.raw.people unit_test:shop.keeps_people"
  "--resource-type analysis": "shop.analysis.adhoc"
  "-s orders --indirect-selection cautious": "shop.marts.core.orders shop.unique_orders_id"
  "-s orders people --indirect-selection cautious": "shop.has_person shop.marts.core.orders shop.marts.people shop.unique_orders_id unit_test:shop.keeps_people"
  "-s orders --indirect-selection buildable": "shop.marts.core.orders shop.orders_match shop.unique_orders_id"
  "-s orders --indirect-selection empty": "shop.marts.core.orders"
  "-s +report --exclude people --indirect-selection cautious": "extra.calendar shop.countries shop.has_person shop.marts.core.orders shop.marts.report shop.orders_match shop.staging.raw_has_id shop.staging.stg_orders shop.staging.stg_people shop.unique_orders_id source:shop.raw.orders source:shop.raw.people"
  "--selector short": "shop.has_person shop.history.people_history shop.marts.people shop.marts.report shop.staging.stg_people unit_test:shop.keeps_people"
  "--selector keyed": "shop.orders_match shop.staging.stg_orders shop.staging.stg_people"
  "--selector full": "shop.has_person shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.unique_orders_id unit_test:shop.keeps_people"
  "--selector nested": "shop.has_person shop.marts.people shop.staging.raw_has_id shop.staging.stg_orders source:shop.raw.orders unit_test:shop.keeps_people"
  "--selector inherited": "extra.calendar shop.countries shop.has_person shop.history.people_history shop.marts.core.orders shop.marts.people shop.marts.report shop.orders_match shop.staging.raw_has_id shop.staging.stg_orders shop.staging.stg_people shop.unique_orders_id source:shop.raw.orders source:shop.raw.people unit_test:shop.keeps_people"
