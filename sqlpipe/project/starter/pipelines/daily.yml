# yaml-language-server: $schema=../.schemas/pipeline.json
description: Build the models, then export the result. Run it with `sqlpipe run daily`.
activities:
  - name: models
    build: {select: +revenue}
  - name: export
    copy:
      from: {table: revenue}
      to: {path: exports/revenue.csv}
      mode: replace
