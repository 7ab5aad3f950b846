"""Reads T-SQL into trees. sqlglot needs semicolons, lacks TRY and CATCH, and drops meaning as it parses."""
