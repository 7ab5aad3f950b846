# yaml-language-server: $schema=.schemas/profiles.json
my_project:
  target: dev
  outputs:
    dev: {type: duckdb, path: warehouse.duckdb}
