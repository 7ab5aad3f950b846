"""A model's or test's SQL file: rendered once to learn what it needs, and again just before it runs."""

import datetime as dt
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from sqlpipe.project.configs import Setting
from sqlpipe.project.datasets import Datasets
from sqlpipe.project.functions import UNSET, Vars, plain
from sqlpipe.project.relations import Relation
from sqlpipe.spec.errors import Place, SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText, Unknown
from sqlpipe.spec.models import NewRows
from sqlpipe.spec.tables import Table
from sqlpipe.sql import jinja
from sqlpipe.sql.templates import ModelTemplate, calling_place

_DBT_BLOCK = re.compile(r"\{%-?\s*(test|snapshot|materialization)\s+\w")
_EPOCH = dt.datetime(2000, 1, 1, tzinfo=dt.UTC)


def template_of(text: str, name: str, functions: Mapping[str, Any]) -> ModelTemplate:
    if block := _DBT_BLOCK.search(text):
        raise unsupported(f"a {{% {block[1]} %}} block", Place.at(name, text.count("\n", 0, block.start()) + 1))
    return ModelTemplate(text, Place.at(name, 1), functions)


def source_name(*names: str) -> str:
    if len(names) != 2:
        raise SqlpipeError("source() takes a source and a table", hint="Write it as source('raw', 'orders').")
    return f"source:{names[0]}.{names[1]}"


def ref_name(*names: str, v: object = None, version: object = None) -> str:
    wanted = version if v is None else v
    return names[-1] if wanted is None else f"{names[-1]}.v{wanted}"


@dataclass
class Needs:
    """What a first rendering asked for."""

    settings: list[Setting] = field(default_factory=list)
    parents: dict[str, Place] = field(default_factory=dict)
    missing_vars: dict[str, Place] = field(default_factory=dict)
    vars_read: list[tuple[Callable[[Vars, str], Any], str, Any]] = field(default_factory=list)
    datasets: list[str] = field(default_factory=list)
    asks_if_incremental: bool = False
    has_guessed: bool = False
    error: SqlpipeError | None = None


class SqlFile:
    def __init__(
        self, name: str, folders: tuple[str, ...], template: ModelTemplate, datasets: Callable[[], Datasets]
    ) -> None:
        self.name, self.folders, self.template, self.place = name, folders, template, template.place
        self._datasets = datasets
        self._last: Needs | None = None

    def needs(self, variables: Vars, this: Table) -> Needs:
        """Rendered again only if a var that it read has changed."""
        last = self._last
        if last is None or any(repr(read(variables, name)) != repr(value) for read, name, value in last.vars_read):
            last = self._last = self._discover(variables, this)
        return last

    def _discover(self, variables: Vars, this: Table) -> Needs:
        needs = Needs()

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
            return value if value is not UNSET else default if default is not UNSET else guess(name)

        def depend(name: str) -> Table:
            if not isinstance(name, Unknown):
                needs.parents.setdefault(plain(name), calling_place(self.place))
            return Table(plain(name))

        def dataset(name: str, /, **given: Any) -> str:
            if not isinstance(name, Unknown):
                declaration = self._datasets()[plain(name)]
                needs.datasets.append(declaration.name)
                for parameter, value in declaration.arguments(given, lambda each: read(Vars.for_dataset, each)).items():
                    if value is UNSET:
                        guess(parameter)
                for root, member, place, detail in declaration.settings.references():
                    if member and root in ("ref", "source"):
                        needs.parents.setdefault(member if root == "ref" else source_name(member, detail or ""), place)
            return ""

        def config(*tables: dict[str, Any], **settings: Any) -> str:
            place = calling_place(self.place)
            needs.settings += [
                (key, plain(value), place) for table in (*tables, settings) for key, value in table.items()
            ]
            return ""

        def is_incremental() -> bool:
            needs.asks_if_incremental = True
            return False

        names: dict[str, Any] = {
            "ref": lambda *names, **which: depend(ref_name(*names, **which)),
            "source": lambda *names: depend(source_name(*names)),
            "var": var,
            "dataset": dataset,
            "config": config,
            "is_incremental": is_incremental,
            "new_rows": lambda column="": "",
        }
        try:
            self.template.evaluate({**names, "this": this, "execute": False})
        except SqlpipeError as error:
            # What fails on a guessed value may be fine with the real one.
            needs.error = None if needs.has_guessed else error
        return needs

    def render(
        self,
        variables: Vars,
        this: Table,
        relation: Callable[[str], SqlText],
        *,
        incremental: bool,
        timeless: bool,
        scope: Mapping[str, Any],
    ) -> SqlText:
        inlined: list[SqlText] = []

        def use(name: str) -> Any:
            found = relation(plain(name))
            inlined.append(found)
            return found.table if isinstance(found, Relation) else jinja.current().inline(found)

        def dataset(name: str, /, **given: Any) -> str:
            return jinja.current().hold(
                self._datasets()[plain(name)].bind(plain(given), lambda each: plain(variables.for_dataset(each)))
            )

        names: dict[str, Any] = {
            "ref": lambda *names, **which: use(ref_name(*names, **which)),
            "source": lambda *names: use(source_name(*names)),
            "var": variables.var,
            "dataset": dataset,
            "config": lambda *_, **__: "",
            "is_incremental": lambda: incremental,
            "new_rows": lambda column: jinja.current().hold(NewRows(plain(column))),
        }
        stopped = {"run_started_at": _EPOCH, "now": lambda: _EPOCH, "invocation_id": ""} if timeless else {}
        text = self.template.evaluate(
            {**names, **stopped, "this": this, "execute": True, **scope}, has_data=bool(variables.passed)
        )
        return SqlText(*text.parts, origins=(*(origin for each in inlined for origin in each.origins), *text.origins))
