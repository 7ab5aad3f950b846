"""The values of a table's partitions: those that a statement gives, and those that its WHERE leaves."""

from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.scope import Field, Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.hive.expressions import Expressions
from sqlpipe.adf.hive.syntax import Node, name, parts, start
from sqlpipe.adf.hive.tables import Table
from sqlpipe.adf.hive.text import stored_as
from sqlpipe.connections.formats import partitioned
from sqlpipe.spec.errors import nearest
from sqlpipe.sql.values import string

TAG = "_sqlpipe_key0"


def listing(table: Table, partitions: Mapping[str, str]) -> tuple[str, list[tuple[str, Value]]]:
    """A relation with a row for each tag and its partition's name, and the table's keys there."""
    # As in Hive, text that was NULL or empty is read as its folder's name.
    named = (partitioned.values_in(Path(each)).values() for each in partitions.values())
    values = [[value or partitioned.NULL_FOLDER for value in each] for each in named]
    lists = enumerate([partitions, *zip(*values, strict=True)])
    columns = ", ".join(f"unnest([{', '.join(map(string, each))}]) AS _sqlpipe_key{index}" for index, each in lists)
    keys = enumerate(table.keys.items(), 1)
    items = [(key, stored_as(Value(f'"_sqlpipe_key{index}"', types.STRING), kind)) for index, (key, kind) in keys]
    return f"(SELECT {columns})", items


def pruned(table: Table, label: str, where: Node | None, scope: Expressions) -> Table:
    """The table without the partitions that a part of the condition rules out, so that they are not read."""
    if not (where and table.partitions):
        return table
    source, keys = listing(table, {each: each for each in table.partitions})
    scope = replace(scope, fields=tuple(Field(key, value.type, value.sql, label) for key, value in keys))
    conditions = ["TRUE"]
    for part in parts(where) if where.data == "all_of" else [where]:
        is_random = any(name(parts(call)[0]) in ("rand", "uuid") for call in part.find_data("call"))
        # One that names any other column does not compile.
        with suppress(Mistake):
            conditions += [] if is_random or any(part.find_data("subquery")) else [scope.condition(part)]
    kept = scope.around.fetch(f"SELECT {TAG} FROM {source} WHERE {' AND '.join(conditions)}")
    return replace(table, partitions={each: table.partitions[each] for (each,) in kept})


def fixed_values(
    table: Table, partition: Node | None, scope: Expressions, *, is_whole: bool = False
) -> list[str | None]:
    """Those that PARTITION gives the table's first keys. The rest are left to the rows, unless it must be whole."""
    given = {name(key): value for key, value in map(parts, parts(partition) if partition else ())}
    if stray := given.keys() - table.keys.keys():
        raise Mistake(f"the table is not partitioned by '{min(stray)}'", nearest(min(stray), table.keys))
    fixed = [given.get(key) for key in table.keys]
    fixed = fixed[: next((index for index, each in enumerate(fixed) if each is None), len(fixed))]
    if len(fixed) < (len(table.keys) if is_whole else sum(each is not None for each in given.values())):
        missing = list(table.keys)[len(fixed)]
        raise Mistake(f"PARTITION needs a value for '{missing}'", at=start(partition) if partition else None)
    values = [scope.value(each) for each in fixed if each]
    checked = [stored_as(each, kind).sql for each, kind in zip(values, table.keys.values(), strict=False)]
    texts = [cast(each, types.STRING).sql for each in values]
    found = scope.around.fetch(f"SELECT {', '.join([*texts, *checked])}")[0] if values else ()
    for key, text, value in zip(table.keys, found[: len(values)], found[len(values) :], strict=False):
        if value is None or not text:
            raise Mistake(f"{text!r} cannot be the value of the partition column '{key}'")
    return list(found[: len(values)])
