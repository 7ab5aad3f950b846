"""T-SQL, for SQL Server 2022 and Azure SQL at compatibility level 160.

T-SQL has no boolean value (`conditions`), no interval (`intervals`), and no exact comparison of text (`exact`). The
rewrites say those with calls whose names start with an underscore. The other modules hold the rules.
"""

from sqlglot import exp

from sqlpipe.sql.transpile.rewrites import whole
from sqlpipe.sql.transpile.tsql import (
    aggregates,
    casts,
    choices,
    clauses,
    conditions,
    ctes,
    exact,
    grouping,
    intervals,
    numbers,
    patterns,
    sources,
    statements,
    text,
    time_formats,
    times,
    windows,
)
from sqlpipe.sql.transpile.tsql.target import TARGET

__all__ = ["TARGET", "aggregates", "casts", "choices", "numbers", "patterns", "text", "time_formats", "times"]

TARGET.statements = statements.expand
TARGET.rewrites = (
    (exp.Tuple, clauses.row_values),
    (exp.Table, statements.temporary_names),
    (exp.Table, sources.series),
    (exp.Table, sources.split_source),
    (exp.Select, sources.unnested_split),
    (exp.Anonymous, text.through_lists),
    ((exp.Predicate, exp.Anonymous), intervals.measured),
    (exp.Anonymous, intervals.bucket),
    ((exp.Add, exp.Sub), intervals.shifted),
    whole(clauses.inner_orders),
    (exp.Select, clauses.limits),
    (exp.Lateral, sources.applied),
    (exp.CTE, lambda cte: cte.set("materialized", None)),
    (exp.CTE, ctes.recursive),
    (exp.SetOperation, clauses.counted_set_operation),
    (exp.SetOperation, exact.set_operation),
    (exp.Select, exact.distinct),
    (exp.Anonymous, grouping.quantile_of_partition),
    (exp.Select, grouping.windowed_aggregates),
    (exp.Select, grouping.computed_keys),
    (exp.Anonymous, windows.window),
    (exp.Order, clauses.sort_keys),
    (exp.Is, conditions.truth_tests),
    (exp.Predicate, exact.comparison),
    whole(ctes.lifted),
    (exp.Expr, conditions.bits_and_conditions),
)
