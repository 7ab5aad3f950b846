- run: run
  sql: |
    create schema raw;
    create table raw.events (id int, part text, v text, n int, batch int);
    insert into raw.events values (1, 'a', 'one', 1, 1), (2, 'a', 'two', 2, 1), (3, 'b', 'three', 3, 1), (null, 'b', 'none', 4, 1);
  files:
    dbt_project.yml: "{name: shop, profile: shop, models: {+materialized: incremental}}"
    macros/news.sql: |
      {% macro news(columns='*') %}
      select {{ columns }} from raw.events
      {% if is_incremental() %} where batch > (select max(batch) from {{ this }}) {% endif %}
      {% endmacro %}
      {% macro drifting() %}
      {{ news('id, v, batch' if not var('drift', false) else 'id, batch, part') }}
      {% endmacro %}
    models/appended.sql: "{{ news() }}"
    models/appended_with_key.sql: "{{ config(incremental_strategy='append', unique_key='id') }} {{ news() }}"
    models/by_default.sql: "{{ config(unique_key='id') }} {{ news() }}"
    models/by_group.sql: "{{ config(unique_key='part', incremental_strategy='delete+insert') }} {{ news() }}"
    models/by_pair.sql: "{{ config(unique_key=['id', 'part']) }} {{ news() }}"
    models/by_expression.sql: "{{ config(unique_key='coalesce(id, 0)') }} {{ news() }}"
    models/deleted_where.sql: "{{ config(unique_key='id', incremental_predicates=['n < 2']) }} {{ news() }}"
    models/merged.sql: "{{ config(unique_key='id', incremental_strategy='merge') }} {{ news() }}"
    models/merged_keyless.sql: "{{ config(incremental_strategy='merge') }} {{ news() }}"
    models/merged_some.sql: "{{ config(unique_key='id', incremental_strategy='merge', merge_update_columns=['v', 'batch']) }} {{ news() }}"
    models/merged_but.sql: "{{ config(unique_key=['id'], incremental_strategy='merge', merge_exclude_columns=['V']) }} {{ news() }}"
    models/merged_where.sql: "{{ config(unique_key='id', incremental_strategy='merge', incremental_predicates=['DBT_INTERNAL_DEST.n < 2']) }} {{ news() }}"
    models/never_refreshed.sql: "{{ config(full_refresh=false, unique_key='id') }} {{ news() }}"
    models/drift_ignore.sql: "{{ config(unique_key='id') }} {{ drifting() }}"
    models/drift_fail.sql: "{{ config(unique_key='id', on_schema_change='fail') }} {{ drifting() }}"
    models/drift_append.sql: "{{ config(unique_key='id', on_schema_change='append_new_columns') }} {{ drifting() }}"
    models/drift_sync.sql: "{{ config(unique_key='id', on_schema_change='sync_all_columns') }} {{ drifting() }}"
    models/drift_merge.sql: "{{ config(unique_key='id', incremental_strategy='merge', on_schema_change='append_new_columns') }} {{ drifting() }}"
    models/grown_ignore.sql: "{{ config(unique_key='id') }} {{ news('id, batch' ~ (', v' if var('drift', false) else '')) }}"
    models/was_view.sql: "{{ config(materialized='incremental' if var('drift', false) else 'view') }} {{ news() }}"
  duckdb:
    models/merged_if.sql: |
      {{ config(unique_key='id', incremental_strategy='merge', merge_update_condition='DBT_INTERNAL_SOURCE.n > 10',
                merge_insert_condition='DBT_INTERNAL_SOURCE.id is not null',
                merge_update_set_expressions={'n': 'DBT_INTERNAL_DEST.n + DBT_INTERNAL_SOURCE.n'}) }}
      {{ news() }}
- run: run --vars {"drift":true}
  show: true
  sql: |
    insert into raw.events values (1, 'a', 'uno', 10, 2), (2, 'c', 'dos', 20, 2), (5, 'a', 'five', 5, 2), (null, 'd', 'nada', 6, 2);
- run: run --full-refresh --vars {"drift":true} -s never_refreshed drift_fail appended
  sql: delete from raw.events where batch = 1
- run: run --empty -s by_default
  show: true
