"""Finds a script's steps, by evaluating it as far as its tables."""

import datetime as dt
import re
from collections import ChainMap
from collections.abc import Callable, Collection, Sequence
from functools import partial
from typing import Any, NamedTuple

from sqlpipe.adf.dataflow.ground import Ground
from sqlpipe.adf.dataflow.program import MAX_STEPS, located
from sqlpipe.adf.dataflow.scope import Surroundings
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.powerquery.calling import only
from sqlpipe.adf.powerquery.evaluation import (
    LIBRARY,
    Evaluation,
    Lazy,
    Names,
    bound,
    bounded,
    built,
    tables_in,
    unknown_name,
)
from sqlpipe.adf.powerquery.syntax import Node
from sqlpipe.adf.powerquery.tables import STEPS, joins, sources
from sqlpipe.adf.powerquery.tables.turns import Turn
from sqlpipe.adf.powerquery.values import Context, Table, described
from sqlpipe.spec.expressions import Origin

_OPENING = re.compile(
    r"(?!Table\.|List\.)\w+\.(\w*Contents|Blobs|DataLake|Files|Databases?|Catalogs|DataSource|Document|Workbook|Tables)"
    r"|Binary\.(Buffer|Decompress)"
)
"""The functions with which the editor reaches a dataset. Their addresses and options only repeat the dataset's."""
_QUERY = ""
"""Among names: that of the query in which an expression stands."""


class Stored(NamedTuple):
    """A dataset, on its way through the editor's preamble."""

    query: str
    at: int
    is_json: bool = False
    has_header: bool = False


class Planning(Evaluation):
    def __init__(self, origin: Origin, queries: dict[str, Node], datasets: Collection[str], culture: str) -> None:
        super().__init__(Context(Surroundings(dt.datetime.now(dt.UTC), Ground().constant), culture))
        self.origin = origin
        self.sources: dict[str, Table] = {}
        """By the name of the dataset."""
        self._opened: dict[str, int] = {}
        self._count = 0
        # A script that is written by hand may just name a dataset.
        shared: dict[str, Any] = {name: self._table(Stored(name, 0)) for name in datasets if name not in queries}
        self.queries = {name: Lazy(node, ChainMap({_QUERY: name}, shared), name) for name, node in queries.items()}
        shared |= self.queries
        self.steps: dict[str, dict[str, Lazy]] = {name: self._steps_of(each) for name, each in self.queries.items()}

    def _steps_of(self, query: Lazy) -> dict[str, Lazy]:
        if query.node.kind != "let":
            return {}
        steps = bound(query.node, query.names)
        query.node, query.names = query.node.parts[-1], ChainMap(steps, query.names)
        for name, each in steps.items():
            each.step = name
        return steps

    def tables(self, query: str) -> dict[str, Table]:
        """Those of a query's steps, by name. The query's own is under the empty name."""
        found = {}
        for name, lazy in (*self.steps[query].items(), ("", self.queries[query])):
            with located(self.origin, lazy.step, lazy.node.at), bounded(lazy.node.at):
                found[name] = self.forced(lazy)
                self._refuse_unknown(lazy.node, lazy.names)
        for name, lazy in self.steps[query].items():
            if isinstance(stored := found[name], Stored):
                found[name] = lazy.table = self.sources.get(stored.query)
        return {name: each for name, each in found.items() if isinstance(each, Table)}

    def _refuse_unknown(self, node: Node, names: Names) -> None:
        """In `check`, evaluation stops short of whatever needs real columns."""
        if node.kind == "name" and node.detail not in names and node.detail not in LIBRARY:
            raise unknown_name(node, list(names))
        if node.kind in ("let", "record", "function"):
            names = ChainMap(dict.fromkeys(node.detail), names)
        if not (node.kind == "call" and _OPENING.fullmatch(_called(node, names))):
            for part in node.parts:
                self._refuse_unknown(part, names)

    def first_value(self, lazy: Lazy) -> Any:
        if not lazy.step:
            found = super().first_value(lazy)
        else:
            with located(self.origin, lazy.step):
                found = super().first_value(lazy)
        if isinstance(found, Stored) and lazy is self.queries.get(lazy.step):
            found = self._table(found)
        lazy.table = found if isinstance(found, Table) else None
        return found

    def _call(self, node: Node, names: Names) -> Any:
        name, given = _called(node, names), [Lazy(each, names) for each in node.parts[1:]]
        if _OPENING.fullmatch(name):
            return self._opening(name, node, names)
        if name not in STEPS:
            return super()._call(node, names)
        words = STEPS[name].parameters(name, len(given))
        if (
            name == "Table.PromoteHeaders"
            and isinstance(stored := self.forced(given[0]), Stored)
            and not stored.has_header
        ):
            return stored._replace(has_header=True)
        arguments = [
            self._tables(each, word) if word.startswith("table") else each
            for word, each in zip(words, given, strict=True)
        ]
        if name == "Table.ExpandTableColumn" and (join := self._expanded_join(arguments)):
            expand = partial(joins.expanded_join, join.operation, len(join.arguments))
            return self._step(name, node, [*join.arguments, *arguments[1:]], expand)
        return self._step(name, node, arguments, partial(Turn.taken, entry=STEPS[name]))

    def _expanded_join(self, arguments: Sequence[Any]) -> Table | None:
        """The nested join just before, if this expands its column. The two are then one join in SQL."""
        join: Table = arguments[0]
        if join.operation in joins.NESTING and self.forced(arguments[1]) == self.forced(join.arguments[4]):
            return join
        return None

    def _step(self, name: str, node: Node, arguments: Sequence[Any], build: Callable[..., Stream]) -> Table:
        self._count += 1
        if self._count > MAX_STEPS:
            raise Mistake(f"the flow has more than the limit of {MAX_STEPS:,} steps", "Split it.")
        builder = partial(built, name, arguments, self.context.culture, build)
        return Table(name, tables_in(arguments), builder, node.at, arguments)

    def _tables(self, given: Lazy, word: str) -> Table | list[Table]:
        found = self.forced(given)
        try:
            return (
                [*map(self._table, found if isinstance(found, list) else [found])]
                if word == "tables"
                else self._table(found)
            )
        except Mistake as mistake:
            mistake.at = given.node.at
            raise

    def _table(self, found: Any) -> Table:
        if isinstance(found, Stored):
            build = partial(sources.source, has_header=found.has_header)
            return self.sources.setdefault(found.query, Table("source", (), build, found.at, is_json=found.is_json))
        if not isinstance(found, Table):
            raise Mistake(f"a table is expected here, not {described(found)}")
        return found

    def _opening(self, name: str, node: Node, names: Names) -> Stored:
        if name.endswith(("Document", "Workbook")) or name.startswith(("Binary", "Xml")):
            if not (node.parts[1:] and isinstance(found := self.value(node.parts[1], names), Stored)):
                raise NotBuilt(f"{name} of anything but a dataset")
            return found._replace(is_json=name == "Json.Document")
        for option in (option for each in node.parts if each.kind == "record" for option in each.detail):
            only(f"the option 'Query' of {name}", option == "Query", False)
        if self._opened.setdefault(query := names[_QUERY], node.at) != node.at:
            raise NotBuilt("a query that opens two sources", "Give each a query and a dataset of its own.")
        return Stored(query, node.at)

    def field(self, owner: Any, node: Node) -> Any:
        if isinstance(owner, Stored) and not owner.is_json and node.detail[0] in ("Data", "Content"):
            return owner
        if isinstance(owner, Stored | Table) and (owner := self._table(owner)).is_json:
            member = self._step(f"[{node.detail[0]}]", node, [owner], partial(sources.member, node.detail[0]))
            member.is_json = True
            return member
        return super().field(owner, node)

    def item(self, owner: Any, node: Node, names: Names) -> Any:
        if isinstance(owner, Stored) and not owner.is_json and not owner.has_header:
            return owner
        return super().item(self._table(owner) if isinstance(owner, Stored) else owner, node, names)


def _called(node: Node, names: Names) -> str:
    """The name of the function, unless the script defines that."""
    function = node.parts[0]
    return str(function.detail) if function.kind == "name" and function.detail not in names else ""
