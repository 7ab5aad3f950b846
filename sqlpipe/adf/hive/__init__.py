"""HiveQL scripts: read once, and then sent to Spark or compiled for DuckDB."""
