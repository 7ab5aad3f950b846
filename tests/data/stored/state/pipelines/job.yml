triggers:
  - {window: 1 day, start: 2027-01-01}
alerts:
  - webhook: "{{ env_var('ALERTS_URL') }}"
activities:
  - {name: note, sql: "insert into days values ({{ trigger.start.date() }})"}
  - {name: check, lookup: "from {{ ('fixed' if trigger.start.day == 2 else 'days') | ident }}"}
