"""Spark SQL, in ANSI mode and UTC. Each rule keeps one promise: its SQL has the Spark type for its DuckDB type.

The rewrites say what Spark lacks with calls whose names start with an underscore.
"""

from sqlglot import exp

from sqlpipe.sql.transpile import tree
from sqlpipe.sql.transpile.rewrites import grouped_subqueries
from sqlpipe.sql.transpile.spark import (
    aggregates,
    bits,
    clauses,
    generators,
    grouping_sets,
    intervals,
    json,
    lists,
    ordering,
    patterns,
    statements,
    structs,
    subqueries,
    time_formats,
    times,
    windows,
)
from sqlpipe.sql.transpile.spark.target import TARGET

__all__ = ["TARGET", "aggregates", "json", "patterns", "structs"]

_COMPARING = (*tree.COMPARISONS, exp.In, exp.Between, exp.Anonymous)

TARGET.statements = statements.expand
TARGET.rewrites = (
    (exp.Select, grouped_subqueries),
    (exp.Column, subqueries.correlations),
    ((exp.Any, exp.All), subqueries.quantified),
    (exp.Select, subqueries.correlated_values),
    (exp.Select, generators.unnested),
    (exp.Select, grouping_sets.grand_totals),
    (exp.Table, generators.source),
    (exp.Anonymous, generators.stepped),
    (exp.Anonymous, times.measured),
    (exp.Anonymous, times.bucket),
    (exp.Anonymous, time_formats.several_formats),
    (exp.Anonymous, windows.window),
    ((exp.Add, exp.Sub, exp.Anonymous), intervals.shifted),
    (_COMPARING, intervals.compared),
    (exp.Cast, intervals.constant),
    (exp.Cast, bits.through_bits),
    (exp.Anonymous, lists.positions),
    (exp.Case, ordering.choices),
    (_COMPARING, ordering.comparison),
    (exp.In, subqueries.membership),
    ((exp.Select, exp.SetOperation), ordering.distinct_rows),
    (exp.Ordered, ordering.sort_key),
    (exp.Select, clauses.sort_keys),
    (exp.Select, clauses.limits),
    (exp.Values, clauses.computed_values),
    (exp.With, clauses.recursion),
    (exp.Join, clauses.lateral_join),
)
