- run: run
  show: true
  sql: |
    create schema raw;
    create table raw.t (id int, code text, price decimal(10,3));
    insert into raw.t values (1, 'a', 1.255), (2, 'b', 2);
  files:
    dbt_project.yml: "{name: shop, profile: shop, models: {+materialized: table, +contract: {enforced: true}}}"
    models/kept.sql: select price, code, id from raw.t
    models/wrong_type.sql: select cast(id as bigint) as id from raw.t
    models/one_more.sql: select id, code from raw.t
    models/one_less.sql: select id from raw.t
    models/a_view.sql: "{{ config(materialized='view') }} select id from raw.t"
    models/wrong_view.sql: "{{ config(materialized='view') }} select code as id from raw.t"
    models/required.sql: select id, code from raw.t
    models/distinct_pair.sql: select id, code from raw.t
    models/positive.sql: select id from raw.t
    models/growing.sql: |
      {{ config(materialized='incremental', on_schema_change='fail') }}
      select id from raw.t {% if is_incremental() %} where id < 2 {% endif %}
    models/dim_v1.sql: select id, code from raw.t where id = 1
    models/dim.sql: select id from raw.t where id = 2
    models/of_versions.sql: |
      {{ config(contract={'enforced': false}) }}
      select id from {{ ref('dim') }} union all select 10 * id from {{ ref('dim', v=1) }}
    models/schema.yml: |
      models:
        - name: kept
          columns:
            - {name: id, data_type: int, constraints: [{type: not_null}]}
            - {name: code, data_type: string}
            - {name: price, data_type: "decimal(10,3)"}
        - {name: wrong_type, columns: [{name: id, data_type: int}]}
        - {name: one_more, columns: [{name: id, data_type: int}]}
        - {name: one_less, columns: [{name: id, data_type: int}, {name: code, data_type: text}]}
        - {name: a_view, columns: [{name: id, data_type: integer}]}
        - {name: wrong_view, columns: [{name: id, data_type: int}]}
        - {name: required, columns: [{name: id, data_type: int}, {name: code, data_type: varchar, constraints: [{type: not_null}]}]}
        - name: distinct_pair
          constraints: [{type: unique, columns: [id, code]}]
          columns: [{name: id, data_type: int}, {name: code, data_type: text}]
        - {name: positive, columns: [{name: id, data_type: int, constraints: [{type: check, expression: id > 0}]}]}
        - {name: growing, columns: [{name: id, data_type: int, constraints: [{type: primary_key}]}]}
        - name: dim
          latest_version: 2
          columns: [{name: id, data_type: int}, {name: code, data_type: text}]
          versions: [{v: 1}, {v: 2, columns: [{include: all, exclude: [code]}]}]
- run: run --exclude wrong_* one_*
  show: true
  sql: insert into raw.t values (-1, null, 0), (2, 'b', 0)
