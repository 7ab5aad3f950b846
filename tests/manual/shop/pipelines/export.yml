parameters: {region: eu}
activities:
  - {name: note, log: "{{ params.region }}"}
