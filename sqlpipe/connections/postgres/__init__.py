"""PostgreSQL, as a target, a source and a destination."""
