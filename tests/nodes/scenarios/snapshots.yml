- run: snapshot
  sql: |
    create schema raw;
    create table raw.people (id int, region text, name text, score decimal(5,1), seen timestamp);
    insert into raw.people values
      (1, 'eu', 'Ann', 1.5, '2020-01-01'), (2, 'eu', 'Bo', null, '2020-01-01'), (3, 'us', 'Cy', 3, '2020-01-02 10:00:00.5');
  files:
    models/sources.yml: "sources: [{name: raw, tables: [{name: people}]}]"
    dbt_project.yml: |
      name: shop
      profile: shop
      snapshots: {shop: {+unique_key: id, yaml: {+schema: kept}}}
    snapshots/blocks.sql: |
      {% snapshot by_time %}
      {{ config(target_schema='history', strategy='timestamp', updated_at='seen') }}
      select * from {{ source('raw', 'people') }}
      {% endsnapshot %}

      {# {% snapshot retired %} #}
      {% snapshot by_time_invalidated %}
      {{ config(strategy='timestamp', updated_at='seen', invalidate_hard_deletes=True, unique_key="region || '-' || id") }}
      select * from {{ source('raw', 'people') }} -- all of them
      {% endsnapshot %}

      {%- snapshot by_name -%}
      {{ config(strategy='check', check_cols=['name']) }}
      select * from {{ source('raw', 'people') }}
      {%- endsnapshot -%}
    snapshots/yaml/people.yml: |
      snapshots:
        - name: by_all
          relation: source('raw', 'people')
          config: {strategy: check, check_cols: all, hard_deletes: invalidate, unique_key: [region, id]}
        - name: by_all_recorded
          relation: source('raw', 'people')
          config: {strategy: check, check_cols: all, hard_deletes: new_record}
        - name: by_time_recorded
          relation: source('raw', 'people')
          config:
            strategy: timestamp
            updated_at: seen
            hard_deletes: new_record
            dbt_valid_to_current: "cast('9999-12-31' as date)"
            snapshot_meta_column_names: {dbt_valid_from: starts, dbt_valid_to: ends, dbt_is_deleted: gone}
        - name: by_score_at
          relation: source('raw', 'people')
          config: {strategy: check, check_cols: [score], updated_at: seen, dbt_valid_to_current: "'9999-12-31'"}
- run: snapshot
  sql: |
    update raw.people set name = 'Anna', seen = '2020-02-01' where id = 1;
    update raw.people set score = 2, seen = '2020-01-15' where id = 2;
    delete from raw.people where id = 3;
    insert into raw.people values (4, 'us', 'Di', 4, '2020-02-02');
- run: snapshot
- run: build --full-refresh
  sql: |
    insert into raw.people values (3, 'us', 'Cy', 3, '2020-01-02 10:00:00.5');
    update raw.people set name = 'backdated', seen = '2019-01-01' where id = 4;
- run: snapshot
  show: true
  sql: |
    alter table raw.people add column mail text;
    update raw.people set mail = 'a@b', seen = '2020-03-01' where id = 1;
    delete from raw.people where id = 2;
