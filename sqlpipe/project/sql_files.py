"""A model's, test's or hook's SQL: rendered once to learn what it needs, and again just before it runs."""

import datetime as dt
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import Any

from sqlpipe.dbt.config import Config
from sqlpipe.dbt.context import Facts
from sqlpipe.dbt.relations import Relation
from sqlpipe.project import facts
from sqlpipe.project.configs import Setting
from sqlpipe.project.functions import UNSET, Vars, expanded, plain
from sqlpipe.project.homes import Home
from sqlpipe.project.relations import Uses
from sqlpipe.spec.errors import Place, SqlpipeError
from sqlpipe.spec.expressions import Origin, Reference, SqlText, Unknown
from sqlpipe.spec.models import HOOK_KEYS, Kind, NewRows, Node
from sqlpipe.spec.tables import Table
from sqlpipe.sql import jinja
from sqlpipe.sql.taint import holds_data
from sqlpipe.sql.templates import ModelTemplate, calling_place, written

_EPOCH = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)
_STOPPED = {"run_started_at": _EPOCH, "now": lambda: _EPOCH, "invocation_id": ""}


def source_name(*names: str) -> str:
    if len(names) != 2:
        raise SqlpipeError("source() takes a source and a table", hint="Write it as source('raw', 'orders').")
    return f"source:{names[0]}.{names[1]}"


def node_of(reference: Reference) -> str | None:
    """The node that a template's `ref` or `source` names."""
    root, member, _, detail = reference
    if not member or root not in ("ref", "source"):
        return None
    return member if root == "ref" else source_name(member, detail or "")


def ref_name(*names: str, v: Any = None, version: Any = None) -> str:
    if len(names) not in (1, 2):
        raise SqlpipeError("ref() takes a model, or a package and a model", hint="Write it as ref('orders').")
    if unknown := next((name for name in names if isinstance(name, Unknown)), None):
        return unknown
    version = v if version is None else version
    return ".".join(map(str, plain([*names, *([] if version is None else [f"v{version}"])])))


@dataclass
class Needs:
    """What a first rendering asked for."""

    settings: list[Setting] = field(default_factory=list)
    parents: dict[str, Place] = field(default_factory=dict)
    missing_vars: dict[str, Place] = field(default_factory=dict)
    vars_read: list[tuple[Callable[[Vars, str], Any], str, Any]] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    macros: dict[tuple[str, str], None] = field(default_factory=dict)
    asks_if_incremental: bool = False
    has_guessed: bool = False
    error: SqlpipeError | None = None


class SqlFile:
    """`write` gives the SQL, from the names of the rendering that is under way."""

    def __init__(
        self, name: str, folders: tuple[str, ...], home: Home, origin: Origin, write: Callable[[], Any], kind: Kind
    ) -> None:
        self.name, self.folders, self.home, self.kind = name, folders, home, kind
        self.origin, self.place, self._write = origin, origin.place, write
        self._last: Needs | None = None

    @classmethod
    def of(cls, name: str, folders: tuple[str, ...], home: Home, text: str, place: Place, kind: Kind) -> "SqlFile":
        return cls(name, folders, home, Origin(text, place), ModelTemplate(text, place, {}).text, kind)

    @property
    def stem(self) -> str:
        return self.home.stem(self.name.removeprefix("analysis:"))

    def blank(self, table: Table | None = None, config: Mapping[str, Any] | None = None) -> Node:
        """Its node, as far as that is known before it is rendered."""
        return Node(
            self.name,
            self.kind,
            self.place,
            table=table,
            package=self.home.name,
            prefix=self.home.layout.prefix,
            folders=self.folders,
            stem=self.stem,
            config=config or {},
            code=self.origin.text,
        )

    def needs(self, variables: Vars, this: Table) -> Needs:
        """Rendered again only if a var that it read has changed."""
        last, variables = self._last, variables.within(self.home.name)
        if last is None or any(repr(read(variables, name)) != repr(value) for read, name, value in last.vars_read):
            last = self._last = self._discover(variables, this)
        return last

    def _discover(self, variables: Vars, this: Table) -> Needs:
        needs, home = Needs(), self.home

        def read(how: Callable[[Vars, str], Any], name: str) -> Any:
            needs.vars_read.append((how, name, value := how(variables, name)))
            needs.has_guessed |= isinstance(value, Unknown)
            return value

        def guess(name: str) -> Unknown:
            needs.missing_vars.setdefault(name, calling_place(self.place))
            needs.has_guessed = True
            return Unknown(f"var {name}")

        def var(name: str, default: Any = UNSET) -> Any:
            value = read(Vars.get, name)
            return expanded(value) if value is not UNSET else default if default is not UNSET else guess(name)

        def depend(name: str) -> Relation:
            if not isinstance(name, Unknown):
                needs.parents.setdefault(plain(name), calling_place(self.place))
            return home.naming.relation(this.beside(plain(name).rpartition(".")[2]))

        def dataset(name: str, /, **given: Any) -> str:
            if not isinstance(name, Unknown):
                declaration = home.datasets()[plain(name)]
                needs.datasets.append(declaration.name)
                for parameter, value in declaration.arguments(given, lambda each: read(Vars.for_dataset, each)).items():
                    if value is UNSET:
                        guess(parameter)
                for reference in declaration.settings.references():
                    if parent := node_of(reference):
                        needs.parents.setdefault(parent, reference.place)
            return ""

        def configure(settings: Mapping[str, Any]) -> None:
            place = calling_place(self.place)
            for key, value in settings.items():
                if key in (*HOOK_KEYS, "sql_header") and (holds_data(value) or jinja.current().holds_values(value)):
                    hint = "Put {{ var(...) }} inside the hook's own quotes, where it stays a value."
                    raise SqlpipeError(f"'{key}' is made from a var that a pipeline passes", hint=hint)
                needs.settings.append((key, plain(value), place))

        def is_incremental() -> bool:
            needs.asks_if_incremental = True
            return False

        def write() -> Any:
            needs.macros = jinja.current().macros_called
            return self._write()

        names = self._names(depend, home.naming.relation(this), lambda: self.blank(this), {})
        names |= {"var": var, "dataset": dataset, "is_incremental": is_incremental, "new_rows": lambda column="": ""}
        names |= {"config": Config({}, configure), "execute": False, "graph": facts.EMPTY_GRAPH}
        try:
            written(write, self.origin, home.names(names), jinja.Manner(is_dbt=home.naming.is_dbt, is_dry=True))
        except SqlpipeError as error:
            # What fails on a guessed value may be fine with the real one.
            needs.error = None if needs.has_guessed else error
        return needs

    def _names(
        self, use: Callable[[str], Relation], this: Relation, node: Callable[[], Node], nodes: Mapping[str, Node]
    ) -> dict[str, Any]:
        return {
            "ref": lambda *names, **version: use(ref_name(*names, **version)),
            "source": lambda *names: use(source_name(*names)),
            "node_named": use,
            "this": this,
            "schema": this.schema,
            "database": this.database,
            "model": Facts(lambda: facts.of(node(), nodes, self.home.naming)),
            "render": lambda text: ModelTemplate(text, self.place, {}).text(),
        }

    def render(
        self,
        variables: Vars,
        this: Table,
        uses: Uses,
        *,
        incremental: bool,
        timeless: bool,
        scope: Mapping[str, Any],
    ) -> SqlText:
        home, variables = self.home, variables.within(self.home.name)
        node = uses.nodes.get(self.name) or self.blank(this)

        def dataset(name: str, /, **given: Any) -> str:
            return jinja.current().hold(
                home.datasets()[plain(name)].bind(plain(given), lambda each: plain(variables.for_dataset(each)))
            )

        names = self._names(partial(uses, package=home.name), uses.named(this, node), lambda: node, uses.nodes)
        names |= {
            "var": variables.var,
            "dataset": dataset,
            "config": Config(facts.config_of(node)),
            "is_incremental": lambda: incremental,
            "new_rows": lambda column: jinja.current().hold(NewRows(plain(column))),
            "graph": uses.relations.graph,
            **(_STOPPED if timeless else {}),
        }
        manner = jinja.Manner(bool(variables.passed), home.naming.is_dbt, timeless)
        return written(self._write, self.origin, home.names(names, scope), manner)
