"""dbt's Jinja context: its macros, adapter, relations and query results."""
