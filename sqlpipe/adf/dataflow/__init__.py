"""Mapping data flows: the script language, compiled to DuckDB's SQL."""
