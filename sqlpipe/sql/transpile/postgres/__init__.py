"""Postgres. Each rule keeps one promise: its SQL has the Postgres type that stands for its DuckDB type."""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.postgres import (
    aggregates,
    clauses,
    json,
    lists,
    numbers,
    patterns,
    text,
    time_formats,
    times,
    windows,
)
from sqlpipe.sql.transpile.postgres.target import TARGET
from sqlpipe.sql.transpile.rewrites import grouped_subqueries

__all__ = ["TARGET", "aggregates", "json", "lists", "numbers", "patterns", "text", "time_formats", "times"]

TARGET.statements = clauses.statements
TARGET.rewrites = (
    ((exp.Join, exp.Merge), clauses.null_safe_join),
    (exp.Join, clauses.full_join),
    (exp.Select, clauses.nested_unnest),
    (exp.Select, grouped_subqueries),
    (exp.Window, windows.range_of_days),
    (exp.Anonymous, windows.nearest_value),
    (exp.When, clauses.merge_clauses),
    ((exp.Any, exp.All), clauses.any_of_list),
    ((*tree.COMPARISONS, exp.In, exp.Ordered), clauses.comparable_types),
    ((*tree.ORDERINGS, exp.Between, exp.Ordered), clauses.exact_order),
    (exp.Alias, clauses.output_types),
    (exp.CTE, clauses.recursive_collation),
)
