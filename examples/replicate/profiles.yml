replicate:
  outputs:
    dev:
      type: duckdb
      # With no vault of this name, the secrets are the variables VAULT_STORAGE and VAULT_ERP_PASSWORD.
      connections:
        tables: {type: azure_table, connection_string: "{{ secret('vault', 'storage') }}"}
        lake: {type: files, path: "az://{{ env_var('LAKE_CONTAINER', 'lake') }}", connection_string: "{{ secret('vault', 'storage') }}"}
        erp:
          type: postgres
          host: "{{ env_var('ERP_HOST', 'localhost') }}"
          port: "{{ env_var('ERP_PORT', 5432) }}"
          dbname: "{{ env_var('ERP_DATABASE', 'erp') }}"
          user: etl
          password: "{{ secret('vault', 'erp-password') }}"
