"""Rows between two steps: a SELECT over other streams, which becomes one CTE of a sink's query."""

from collections import Counter
from collections.abc import Container, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from sqlpipe.adf.dataflow.scope import ROW, Field
from sqlpipe.spec.graph import parents_first
from sqlpipe.spec.tables import quote


@dataclass(frozen=True, eq=False)
class Stream:
    name: str
    """Of the step or branch, as the script has it."""
    alias: str
    """What SQL calls it."""
    sql: str
    fields: tuple[Field, ...]
    inputs: tuple["Stream", ...] = ()
    hidden: Mapping[str, str] = field(default_factory=dict)
    """The SQL of each column that the script cannot name, such as ROW."""
    changes: frozenset[str] = frozenset({"insert"})
    """What its rows may be marked for."""
    is_sorted: bool = False
    """A sink must keep the order of ROW."""
    may_drift: bool = False
    is_open: bool = False

    def lineage(self, kept: Container["Stream"] = ()) -> list["Stream"]:
        """Itself and all that it reads, each after its inputs, as far back as those that are `kept`."""
        found = parents_first([self], lambda stream: () if stream in kept else stream.inputs)
        return [stream for stream in found if stream not in kept]

    def query(self, select: str, kept: Container["Stream"] = ()) -> str:
        """`select`, which reads this stream, after a CTE for each step that leads to it."""
        parts = ",\n".join(f"{each.alias} AS (\n    {each.sql}\n)" for each in self.lineage(kept))
        return f"WITH {parts}\n{select}" if parts else select

    def select(self, what: str = "", where: str = "") -> str:
        """Its rows in their order. By default, the columns that the script can see."""
        what = what or ", ".join(each.sql for each in self.fields)
        return f"SELECT {what} FROM {self.alias}{where}" + f" ORDER BY {ROW}" * self.is_sorted


class Names:
    """Hands out names that differ, even in SQL, which ignores case."""

    def __init__(self, taken: Iterable[str] = ()) -> None:
        self._counts = dict.fromkeys((each.lower() for each in taken), 1)

    def take(self, wanted: str) -> str:
        stem = name = quote(wanted or "_")
        while name.lower() in self._counts:
            self._counts[stem.lower()] += 1
            name = quote(f"{wanted}_{self._counts[stem.lower()]}")
        self._counts[name.lower()] = 1
        return name


def hidden_columns(names: Iterable[str]) -> dict[str, str]:
    """The SQL of each, for `Stream.hidden`."""
    return {name: name if name.isidentifier() else quote(name) for name in names}


def named(fields: Sequence[Field], prefix: str = "") -> tuple[tuple[Field, ...], list[str]]:
    """Fields whose `sql` is an expression, as the columns of a SELECT; and its items."""
    names = Names()
    columns = tuple(each._replace(sql=names.take(prefix + each.name)) for each in fields)
    return columns, [aliased(given.sql, column.sql) for given, column in zip(fields, columns, strict=True)]


def aliased(sql: str, name: str) -> str:
    return sql if sql == name else f"{sql} AS {name}"


def through(stream: Stream, alias: str) -> Stream:
    """As a join sees it: its columns say whose they are, in SQL and to the script."""
    names = tuple(dict.fromkeys(each.name for each in reversed(stream.lineage())))
    repeated = {name for name, count in Counter(each.name.lower() for each in stream.fields).items() if count > 1}
    fields = tuple(
        each._replace(sql=f"{alias}.{each.sql}", streams=each.streams if each.name.lower() in repeated else names)
        for each in stream.fields
    )
    return replace(stream, fields=fields, hidden={name: f"{alias}.{sql}" for name, sql in stream.hidden.items()})
