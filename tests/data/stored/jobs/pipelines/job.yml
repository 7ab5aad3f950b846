activities:
  - {name: watched, databricks: {connection: bricks, notebook: /watched}}
  - {name: unanswered, depends_on: {watched: completed}, databricks: {connection: bricks, notebook: /unanswered}}
