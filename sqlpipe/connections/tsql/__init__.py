"""The SQL Server stand-in: runs T-SQL on DuckDB or Postgres, with SQL Server's meaning.

`syntax` reads batches into trees. `meaning` and `functions` type each expression as SQL Server would and write
it for the engine. `running` interprets statements. `standin` is the way in.
"""
