"""`run-operation`: a call of one macro, as the one step of a run."""

import json
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from sqlpipe.dbt.results import to_json
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.project.relations import Relations
from sqlpipe.project.sql_files import SqlFile
from sqlpipe.runner.context import Context
from sqlpipe.runner.steps import Step, raise_for_failure, run_steps
from sqlpipe.spec.errors import unknown
from sqlpipe.spec.expressions import Origin
from sqlpipe.spec.tables import Table
from sqlpipe.sql import jinja


def _macro(catalog: ProjectCatalog, written: str) -> jinja.NamedMacro:
    package, _, name = written.rpartition(".")
    packages = [home.macros.packages[home.name] for home in catalog.homes if package in ("", home.name)]
    found: list[jinja.NamedMacro] = [macros[name] for macros in packages if name in macros]
    if not found:
        raise unknown("macro", written, (each for macros in packages for each in macros))
    return found[0]


def step(catalog: ProjectCatalog, name: str, arguments: Mapping[str, Any]) -> Callable[[Context], None]:
    macro, printed, output = _macro(catalog, name), list[str](), dict[str, Any]()
    home = next(home for home in catalog.homes if home.name == macro.package)

    def call() -> str:
        output["returned"] = json.loads(to_json(jinja.current().plain(macro(**arguments))))
        return ""

    file = SqlFile(f"operation:{name}", (), home, Origin("", macro.place), call, "operation")
    relations, this = Relations(catalog.graph().nodes, home.naming), Table(macro.name, catalog.target.schema)

    def work(context: Context) -> dict[str, Any]:
        catalog.listen, output["printed"], context.result.output = printed.append, printed, output
        with context.reader():
            relations.renderer(partial(file.render, catalog.vars, this), inlines=True)()
        return output

    def run(context: Context) -> None:
        raise_for_failure(run_steps([Step(name, "operation", macro.place, {}, work)], context, 1).values(), context)

    return run
