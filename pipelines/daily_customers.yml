description: Load the day's customer file into the reporting table, test it, and archive the file.
parameters:
  day: {type: date, default: "{{ now().date() }}"}

triggers:
  - name: daily
    window: 1 day
    delay: 7 hours
    parameters: {day: "{{ trigger.start.date() }}"}

activities:
  - name: first_row
    lookup: select customer_id from {{ dataset('customer_file') }} limit 1
  - name: has_rows
    if:
      condition: "{{ activities.first_row.count == 0 }}"
      then:
        - name: empty_file
          fail: The file for {{ params.day }} has no rows.
  - name: load
    build: {select: +customers, vars: {day: "{{ params.day }}"}}
  - name: archive
    move: {from: customer_file, if_exists: replace}

on_success:
  - name: notice
    pipeline:
      name: notify
      parameters:
        text: "daily_customers loaded {{ params.day }}: {{ activities.load.customers.rows_written }} customers new or changed"
on_failure:
  - name: alert
    pipeline:
      name: notify
      parameters:
        text: "daily_customers failed for {{ params.day }} at {{ error.activity }}: {{ error.message }}"
