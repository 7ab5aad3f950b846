"""Runs a script on Spark, in its metastore. Statements go as they were written, but for where Spark is not Hive."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

from sqlpipe.adf.hive.script import Statement, blaming
from sqlpipe.adf.hive.spark_edits import Edit, edited, edits_of, instead_of
from sqlpipe.adf.hive.spark_meanings import with_hives_meanings
from sqlpipe.adf.hive.storage import Storage
from sqlpipe.adf.hive.syntax import Node, name, parts, spelled, start, tokens
from sqlpipe.adf.hive.tables import HEADER
from sqlpipe.connections.spark.line import Line
from sqlpipe.runner.context import Context
from sqlpipe.runner.spark_lines import own_line, spark_of
from sqlpipe.spec.control import Control

_AS_HIVE = {
    "spark.sql.ansi.enabled": "false",
    "spark.sql.storeAssignmentPolicy": "LEGACY",
    "spark.sql.legacy.timeParserPolicy": "LEGACY",
    "spark.sql.legacy.createHiveTableByDefault": "true",
    "spark.sql.legacy.setopsPrecedence.enabled": "true",
    "spark.sql.session.timeZone": "UTC",
    "spark.sql.sources.partitionOverwriteMode": "dynamic",
    "spark.sql.mapKeyDedupPolicy": "LAST_WIN",
    "spark.sql.variable.substitute": "false",
    # Or else a table's name could be any path.
    "spark.sql.runSQLOnFiles": "false",
    "hive.exec.dynamic.partition.mode": "nonstrict",
    "mapreduce.input.fileinputformat.input.dir.recursive": "true",
    # So that a header is never cut in two.
    "mapreduce.input.fileinputformat.split.minsize": str(2**27),
}
_ROWS_OF_A_TASK = 2**33


def run(statements: list[Statement], storage: Storage, connection: str, context: Context) -> None:
    database, control = spark_of(connection, context), context.control
    is_here = database.settings.sees_local_files
    edits = []
    for statement in statements:
        with blaming(statement.text, statement.place):
            edits.append(list(edits_of(statement.tree, storage, is_here=is_here)))
    with own_line(database, context, _AS_HIVE) as line:
        headers = cache(partial(_header_lines, line=line, control=control))
        for statement, own in zip(statements, edits, strict=True):
            if statement.tree.data != "inert":
                with blaming(statement.text, statement.place):
                    own += _without_headers(statement.tree, headers)
                    changes = with_hives_meanings(statement.tree, statement.text, own)
                    _register_partitions(statement, changes, line, control)
                    control.sent.append(sql := edited(statement.text, changes))
                    rows = line.send(sql, control)
                    if statement.tree.data == "query":
                        line.call(rows.count, control, sql)
                    elif not statement.tree.data.startswith("write"):
                        headers.cache_clear()


def _without_headers(tree: Node, headers: Callable[[str], int]) -> Iterator[Edit]:
    """Spark reads the lines that Hive skips. A task reads one piece of one file, and numbers its rows from 0."""
    ctes = {name(parts(each)[0]): each for each in tree.find_data("cte")}
    for node in tree.find_data("table"):
        named, alias = parts(node)
        table = _quoted(named)
        cte = ctes.get(name(parts(named)[0])) if len(parts(named)) == 1 else None
        is_cte = cte and (tokens(cte)[-1].end_pos or 0) <= (start(node) or 0)
        if not is_cte and (lines := headers(table)):
            is_data = f"input_file_block_start() > 0 OR monotonically_increasing_id() % {_ROWS_OF_A_TASK} >= {lines}"
            label = "" if alias else f" {parts(named)[-1]}"
            yield instead_of(named, f"(SELECT * FROM {table} WHERE {is_data}){label}")


def _header_lines(table: str, line: Line, control: Control) -> int:
    found = dict(line.call(lambda: line.spark.sql(f"SHOW TBLPROPERTIES {table}").collect(), control))
    return int(found[HEADER]) if found.get(HEADER, "").isdecimal() else 0


def _register_partitions(statement: Statement, edits: list[Edit], line: Line, control: Control) -> None:
    """An append to a partition that the metastore lacks would delete the files that are in its folder."""
    inserts = [each for each in parts(statement.tree) if getattr(each, "data", "") in ("insert", "branch")]
    for insert in inserts:
        target, listed = parts(insert)[0], parts(insert)[1] if insert.data == "insert" else None
        if target.data == "target" and name(parts(target)[0]) == "into":
            cuts = [each for each in (*inserts, target, listed) if each and each is not insert]
            spans = [(each.meta.start_pos, each.meta.end_pos, " ") for each in cuts]
            kept = [each for each in edits if not any(first < each[0] <= end for first, end, _ in spans)]
            query = edited(statement.text, [*kept, *spans])
            if sql := line.call(partial(_adding, line.spark, target, listed, query, statement.text), control, query):
                line.send(sql, control)


def _adding(spark: Any, target: Node, listed: Node | None, query: str, text: str) -> str:
    """The statement that adds the partitions which the query's rows will go to. Empty if there is no need."""
    _, named, partition = parts(target)
    table = _quoted(named)
    keys = {each.name.lower(): each.dataType for each in spark.catalog.listColumns(table) if each.isPartition}
    if not keys or spark.catalog.getTable(table).tableType == "MANAGED":
        return ""
    given = {name(key): value for key, value in map(parts, parts(partition) if partition else ()) if value}
    fixed = [f"`{key}` = {text[value.meta.start_pos : value.meta.end_pos]}" for key, value in given.items()]
    found: list[Any] = [()]
    if free := [key for key in keys if key not in given]:
        rows = spark.sql(query)
        names = (
            [*map(name, parts(parts(listed)[0]))]
            if listed
            else [*map(str, range(len(rows.columns) - len(free))), *free]
        )
        values = (
            f"nullif(CAST(CAST(`{key}` AS {keys[key]}) AS STRING), '')" if key in names else "NULL" for key in free
        )
        found = rows.toDF(*names).selectExpr(*values).distinct().collect()
    specs = (
        [*fixed, *(f"`{key}` = {spelled(value) if value else 'NULL'}" for key, value in zip(free, row, strict=True))]
        for row in found
    )
    added = " ".join(f"PARTITION ({', '.join(spec)})" for spec in specs)
    return added and f"ALTER TABLE {table} ADD IF NOT EXISTS {added}"


def _quoted(table: Node) -> str:
    return ".".join(f"`{name(each)}`" for each in parts(table))
