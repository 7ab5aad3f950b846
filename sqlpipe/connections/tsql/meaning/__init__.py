"""Types expressions and queries as SQL Server does, and writes them for the engine."""
