triggers:
  - {schedule: "30 2 * * *", start: 2027-01-03}
activities:
  - {name: nothing, wait: 0}
