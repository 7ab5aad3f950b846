description: Log a notice, and post it to NOTICE_WEBHOOK if that is set.
parameters:
  text: {type: text}

activities:
  - name: say
    log: "{{ params.text }}"
  - name: has_webhook
    if:
      condition: "{{ env_var('NOTICE_WEBHOOK', '') != '' }}"
      then:
        - name: post
          retries: 2
          timeout: 30 seconds
          web: {url: "{{ env_var('NOTICE_WEBHOOK') }}", body: {text: "{{ params.text }}"}}
