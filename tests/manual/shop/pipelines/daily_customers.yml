parameters:
  day: {type: date, default: 2026-12-01}
triggers:
  - window: 1 day
activities:
  - name: models
    build: +customers
