"""DuckDB: a target, a connection, and the engine that reads files."""

from sqlpipe.connections.duckdb.database import DuckDB
from sqlpipe.connections.duckdb.session import BATCH_ROWS, DuckDBSession, parse
from sqlpipe.connections.duckdb.settings import DuckDBSettings
from sqlpipe.connections.duckdb.types import hub_type

__all__ = ["BATCH_ROWS", "DuckDB", "DuckDBSession", "DuckDBSettings", "hub_type", "parse"]
