"""Runs a script on Spark, in its metastore. Statements go as they were written, but for where Spark is not Hive."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.hive.generators import makes_rows
from sqlpipe.adf.hive.script import Statement, blaming
from sqlpipe.adf.hive.storage import URL, Storage
from sqlpipe.adf.hive.syntax import Node, name, parts, spelled, start, text, tokens
from sqlpipe.adf.hive.tables import HEADER, mark_of, pairs_in
from sqlpipe.connections.spark.line import Line
from sqlpipe.runner.context import Context
from sqlpipe.runner.spark_lines import own_line, spark_of
from sqlpipe.spec.control import Control

Edit = tuple[int, int, str]
"""Where a piece of the statement starts and ends, and what takes its place."""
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
_MONTHS_LATER = "IF(m.d = last_day(m.d), last_day(add_months(m.d, m.n)), add_months(m.d, m.n))"
"""In Hive, the last day of a month leads to the last day of another."""
_EXACT_DIGITS = 15
_PATHS = ("path", "location", "avro.schema.url")
_OF_POPULATION = {"std": "stddev_pop", "stddev": "stddev_pop", "variance": "var_pop"}
"""In Spark these names mean a sample's."""


def run(statements: list[Statement], storage: Storage, connection: str, context: Context) -> None:
    database, control = spark_of(connection, context), context.control
    is_here = database.settings.sees_local_files
    edits = []
    for statement in statements:
        with blaming(statement.text, statement.place):
            edits.append(list(_edits(statement.tree, storage, is_here=is_here)))
    with own_line(database, context, _AS_HIVE) as line:
        for statement, own in zip(statements, edits, strict=True):
            if statement.tree.data != "inert":
                with blaming(statement.text, statement.place):
                    sql = _edited(statement.text, [*own, *_without_headers(statement.tree, line, control)])
                    control.sent.append(sql)
                    rows = line.send(sql, control)
                    if statement.tree.data == "query":
                        line.call(rows.count, control, sql)


def _edited(sql: str, edits: list[Edit]) -> str:
    for first, end, new in sorted(edits, key=lambda edit: edit[:2])[::-1]:
        sql = sql[:first] + new + sql[end:]
    return sql


def _instead_of(node: Node, new: str) -> Edit:
    own = tokens(node)
    return own[0].start_pos or 0, own[-1].end_pos or 0, new


def _edits(tree: Node, storage: Storage, *, is_here: bool) -> Iterator[Edit]:
    for node in tree.iter_subtrees():
        if node.data == "path":
            yield _instead_of(node, spelled(_location(text(parts(node)[0]), storage, is_here=is_here)))
        elif node.data == "directory":
            storage.require_replaceable(storage.key(text(parts(parts(node)[1])[0])))
        elif node.data == "mark" and name(parts(node)[0]) == "lines" and mark_of(text(parts(node)[-1])) == "\n":
            yield _instead_of(node, r"LINES TERMINATED BY '\n'")
        elif node.data == "call" and (function := _OF_POPULATION.get(name(parts(node)[0]))):
            yield _instead_of(Node("name", parts(node)[:1]), function)
        elif node.data == "call" and name(parts(node)[0]) == "add_months":
            yield _instead_of(Node("name", parts(node)[:1]), "transform(array(CAST(struct")
            yield node.meta.end_pos, node.meta.end_pos, f" AS STRUCT<d: DATE, n: INT>)), m -> {_MONTHS_LATER})[0]"
        elif node.data == "projection":
            yield from _named(node, may_repeat=any(tree.find_data("directory")))
        else:
            yield from _compared_as_numbers(node)
    for key in pairs_in(tree):
        if key.lower() in _PATHS or re.match(r"skip\.footer|spark\.sql\.", key):
            raise NotBuilt(f"the property {key}", at=start(tree))


def _named(projection: Node, *, may_repeat: bool) -> Iterator[Edit]:
    """Hive calls a column that has no name `_c0` and so on. Spark stores none without a name of its own."""
    seen = set()
    for index, item in enumerate(parts(projection)[1:]):
        if item.data == "item" and not parts(item)[1]:
            expression = parts(item)[0]
            own = name(parts(expression)[-1]) if expression.data in ("column", "member") else ""
            if (not own and not makes_rows(expression)) or (own and own in seen and may_repeat):
                yield item.meta.end_pos, item.meta.end_pos, f" AS `_c{index}`"
            seen.add(own)


def _compared_as_numbers(node: Node) -> Iterator[Edit]:
    """Beside a double, Spark reads text as a double, as Hive does beside any number."""
    if node.data == "between" or (node.data == "binary" and parts(node)[1].type == "COMPARISON"):
        yield from (_instead_of(number, f"{parts(number)[0]}D") for number in map(_whole, parts(node)) if number)
    elif node.data == "among" and all(map(_whole, parts(node)[3:])):
        at = (parts(node)[1] or parts(node)[2]).start_pos
        yield at, at, " + 0D "


def _whole(node: Any) -> Node | None:
    kind = getattr(node, "data", "")
    if kind == "unary":
        return _whole(parts(node)[1])
    return node if kind == "number" and parts(node)[0].isdecimal() and len(parts(node)[0]) <= _EXACT_DIGITS else None


def _location(path: str, storage: Storage, *, is_here: bool) -> str:
    key = storage.key(path)
    if is_here and not storage.files.store:
        return f"file://{Path(storage.path(key)).absolute()}"
    if is_here and not URL.fullmatch(path):
        raise Mistake(f"on this Spark, '{path}' would be a folder of this machine", "Write its whole URL.")
    return path


def _without_headers(tree: Node, line: Line, control: Control) -> Iterator[Edit]:
    """Spark reads the lines that Hive skips. A task reads one piece of one file, and numbers its rows from 0."""
    ctes = {name(parts(each)[0]): each for each in tree.find_data("cte")}
    for node in tree.find_data("table"):
        named, alias = parts(node)
        table = ".".join(f"`{name(each)}`" for each in parts(named))
        cte = ctes.get(name(parts(named)[0])) if len(parts(named)) == 1 else None
        is_cte = cte and (tokens(cte)[-1].end_pos or 0) <= (start(node) or 0)
        if not is_cte and (lines := _header_lines(table, line, control)):
            is_data = f"input_file_block_start() > 0 OR monotonically_increasing_id() % {_ROWS_OF_A_TASK} >= {lines}"
            label = "" if alias else f" {parts(named)[-1]}"
            yield _instead_of(named, f"(SELECT * FROM {table} WHERE {is_data}){label}")


def _header_lines(table: str, line: Line, control: Control) -> int:
    found = dict(line.call(lambda: line.spark.sql(f"SHOW TBLPROPERTIES {table}").collect(), control))
    return int(found[HEADER]) if found.get(HEADER, "").isdecimal() else 0
