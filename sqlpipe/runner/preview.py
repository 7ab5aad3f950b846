"""Looks at what would run, and changes nothing: for `compile`, and to refuse a run before it starts."""

import datetime as dt
from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from sqlpipe.connections.pool import Connections
from sqlpipe.connections.reader import Reader
from sqlpipe.runner import nodes
from sqlpipe.runner.activities import Action, Statement
from sqlpipe.runner.context import Context, Workspace
from sqlpipe.runner.plans import Plan
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import TARGET
from sqlpipe.spec.errors import Problems, SqlpipeError, unknown, unsupported
from sqlpipe.spec.expressions import SqlText, Unknown
from sqlpipe.spec.pipelines import Block, Pipeline
from sqlpipe.spec.protocols import ConnectionEntry
from sqlpipe.spec.runs import Run

if TYPE_CHECKING:
    from sqlpipe.runner.porting import Port

DIALECTS = ("duckdb", "postgres", "tsql", "spark")
StatementsOf = Callable[[Action, Context], Iterator[Statement]]


def target_dialect(connections: Connections) -> str:
    """Known without the target's settings, which a pipeline that does not use it may lack."""
    kind = connections.entries[TARGET].type
    return "tsql" if kind == "sqlserver" else kind


def is_transpiled(connections: Connections, to: str | None = None) -> bool:
    """Whether the project's SQL must be transpiled for the target, or for the dialect `to`."""
    return connections.dialect == "duckdb" and (to or target_dialect(connections)) != "duckdb"


def refusals(workspace: Workspace, work: Plan | Mapping[str, Mapping[str, Any]]) -> Problems:
    """What the target cannot do as DuckDB would: in a plan, or in pipelines with these parameters."""
    if not is_transpiled(workspace.connections):
        return Problems()
    from sqlpipe.runner.rehearsal import Rehearsal

    context = context_of(workspace)
    with context.reader() as reader:
        reader.may_fetch = False
        rehearsal = Rehearsal(reader, target_dialect(reader.connections))
        if isinstance(work, Plan):
            list(rehearsal.plan(work))
        else:
            for name, given in work.items():
                list(pipeline_statements(workspace.catalog.pipeline(name), given, context, rehearsal.activity))
    return rehearsal.refusals


def context_of(workspace: Workspace) -> Context:
    run = Run("", None, "compile", workspace.target, dt.datetime.now(dt.UTC), {})
    return Context(workspace, run, Control(), lambda _: None, lambda *_: run)


def pipeline_statements(
    pipeline: Pipeline, given: Mapping[str, Any], context: Context, of: StatementsOf
) -> Iterator[Statement]:
    """Every branch is shown, and a loop's body once."""
    unset = [name for name, parameter in pipeline.parameters.items() if parameter.required and name not in given]
    scope = {root: Unknown(root) for root in ("activities", "variables", "item", "run", "trigger", "error")}
    parameters = pipeline.bind({**{name: Unknown(f"params.{name}") for name in unset}, **given}, scope)
    context.workspace.secrets.add(pipeline.secrets_among(parameters))
    for block in (pipeline.activities, pipeline.on_success, pipeline.on_failure):
        yield from _block_statements(block, scope | {"params": parameters}, context, of)


class AsWritten:
    """Shows SQL that needs no transpiling."""

    def __init__(self, reader: Reader, context: Context) -> None:
        self.context = context
        self.reader, self.problems, self.refusals = reader, Problems(), Problems()

    def inline(self, text: SqlText) -> Iterator[Statement]:
        session = self.reader.session(self.reader.connections.database())
        return (("inline", sql.strip()) for sql in self.reader.script(text, session))

    def plan(self, plan: Plan) -> Iterator[Statement]:
        return nodes.statements(plan.nodes, self.context)

    def activity(self, action: Action, context: Context) -> Iterator[Statement]:
        return action.statements(context)


def writer_for(reader: Reader, context: Context, to: str | None) -> "AsWritten | Port":
    connections = reader.connections
    if to not in (None, *DIALECTS):
        raise unknown("dialect", to, DIALECTS)
    if is_transpiled(connections, to):
        from sqlpipe.runner.porting import Port

        return Port(reader, to or connections.database().dialect)
    if to not in (None, connections.dialect):
        raise unsupported(f"compiling {connections.dialect} SQL to {to}", hint="Only DuckDB's SQL is transpiled.")
    if to and to != target_dialect(connections):
        if to != "duckdb":
            raise SqlpipeError(f"this project's {to} SQL needs a target of that kind", hint="Give one with --target.")
        connections.add(ConnectionEntry(TARGET, "duckdb", dict))
    return AsWritten(reader, context)


def _block_statements(block: Block, scope: dict[str, Any], around: Context, of: StatementsOf) -> Iterator[Statement]:
    for activity in block.activities:
        context = replace(around, path=f"{around.path}/{activity.name}".removeprefix("/"), names=scope)
        if activity.settings.spec.has_statements():
            try:
                yield from of(activity.settings.evaluate(scope), context)
            except SqlpipeError as error:
                yield context.path, "\n-- ".join(["-- <known only when the run gets here>", *str(error).splitlines()])
        for inner in activity.blocks:
            yield from _block_statements(inner, scope, context, of)
