factory:
  outputs:
    dev:
      type: duckdb
      linked_services: live
      connections:
        # With no url, its secrets are the variables VAULT_STORAGE and VAULT_ERP_PASSWORD.
        vault: {type: key_vault}
