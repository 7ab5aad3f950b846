"""Postgres. Each rule keeps one promise: its SQL has the Postgres type that stands for its DuckDB type."""

from sqlpipe.sql.transpile.postgres import aggregates, lists, numbers, patterns, text, time_formats, times
from sqlpipe.sql.transpile.postgres.structure import TARGET

__all__ = ["TARGET", "aggregates", "lists", "numbers", "patterns", "text", "time_formats", "times"]
