- run: build
  show: true
  files:
    data/people.csv: "id,zip,born\n1,007,2020-01-31\n2,010,\n"
    data/pets_2020.csv: "id;kind\n1;cat\n"
    data/pets_2021.csv: "id;kind\n1;dog\n"
    data/it's.json: '[{"id": 1, "tags": ["a"]}]'
    models/sources.yml: |
      sources:
        - name: files
          meta: {external_location: "data/{name}.csv"}
          tables:
            - name: people
              columns: [{name: id, data_tests: [unique, not_null]}]
            - name: pets
              config: {external_location: "read_csv('data/{identifier}_*.csv', delim=';')"}
            - name: quoted
              meta: {external_location: "data/it's.{ending}", ending: json}
            - name: typed
              meta:
                formatter: oldstyle
                external_location: "read_csv('data/%(file)s.csv', types={'id': 'DOUBLE'})"
                file: people
            - {name: templated, identifier: people, meta: {formatter: template, external_location: "'data/$identifier.csv'"}}
    models/people.sql: "{{ config(materialized='table') }} select * from {{ source('files', 'people') }}"
    models/owned.sql: |
      {{ config(materialized='table') }}
      select p.zip, kind, tags from {{ source('files', 'pets') }} as a
      join {{ source('files', 'templated') }} as p using (id) join {{ source('files', 'quoted') }} as q using (id)
    models/typed.sql: "{{ config(materialized='table') }} select id from {{ source('files', 'typed') }}"
    models/unit.yml: |
      unit_tests:
        - name: of_a_file
          model: typed
          given: [{input: "source('files', 'typed')", format: sql, rows: select 3 as id}]
          expect: {rows: [{id: 3}]}
