"""Looks at what would run, and changes nothing: `compile` and `check --connect`."""

import datetime as dt
from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

from sqlpipe.connections import duckdb
from sqlpipe.load.copies import CopyReading
from sqlpipe.runner.activities import Statement
from sqlpipe.runner.context import Context, Workspace
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import Problems, SqlpipeError
from sqlpipe.spec.expressions import SqlText, Unknown
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.pipelines import Block, Pipeline
from sqlpipe.spec.runs import Run
from sqlpipe.spec.tables import pick_columns
from sqlpipe.sql.locate import located
from sqlpipe.sql.values import bind


def context_of(workspace: Workspace) -> Context:
    run = Run("", None, "compile", workspace.target, dt.datetime.now(dt.UTC), {})
    return Context(workspace, run, Control(), lambda _: None, lambda *_: run)


def pipeline_statements(pipeline: Pipeline, given: Mapping[str, Any], context: Context) -> Iterator[Statement]:
    """Every branch is shown, and a loop's body once."""
    unset = [name for name, parameter in pipeline.parameters.items() if parameter.required and name not in given]
    parameters = pipeline.bind({**{name: Unknown(f"params.{name}") for name in unset}, **given}, {})
    context.workspace.secrets.add(pipeline.secrets_among(parameters))
    scope = {root: Unknown(root) for root in ("activities", "variables", "item", "run", "trigger", "error")}
    for block in (pipeline.activities, pipeline.on_success, pipeline.on_failure):
        yield from _block_statements(block, scope | {"params": parameters}, context)


def inline_statements(text: SqlText, context: Context) -> Iterator[Statement]:
    with context.reader() as reader:
        for sql in reader.script(text, reader.session(reader.connections.database())):
            yield "inline", sql.strip()


def _block_statements(block: Block, scope: dict[str, Any], around: Context) -> Iterator[Statement]:
    for activity in block.activities:
        context = replace(around, path=f"{around.path}/{activity.name}".removeprefix("/"), names=scope)
        if activity.settings.spec.has_statements():
            try:
                yield from activity.settings.evaluate(scope).statements(context)
            except SqlpipeError as error:
                yield context.path, "\n-- ".join(["-- <known only when the run gets here>", *str(error).splitlines()])
        for inner in activity.blocks:
            yield from _block_statements(inner, scope, context)


def syntax_problems(graph: Graph, dialect: str) -> Problems:
    """What DuckDB's parser says of each node written for it. Nothing is opened."""
    problems = Problems()
    for node in graph.nodes.values() if dialect == "duckdb" else ():
        if node.render and not node.missing_vars:
            with (
                problems.gather(node.place),
                located(text := node.render(stand_ins=dict.fromkeys(node.parents, "parent"))),
            ):
                duckdb.parse(bind(text, dialect, lambda _: "stand_in"))
    return problems


def column_problems(graph: Graph, context: Context) -> Problems:
    """Has the target bind each node's SELECT, with empty stand-ins for the models above it."""
    problems, stand_ins = Problems(), dict[str, str]()
    for node in graph.nodes.values():
        is_ready = all(parent in stand_ins or graph.nodes[parent].kind == "source" for parent in node.parents)
        if node.kind == "source" or node.missing_vars or not is_ready:
            continue
        with problems.gather(node.place), context.reader() as reader:
            session = reader.session(reader.connections.database())
            if node.copy:
                columns = CopyReading(reader, node.copy, session).columns()
            elif node.render:
                with located(text := node.render(stand_ins=stand_ins)):
                    for dataset in (value for value in text.values if isinstance(value, Dataset)):
                        reader.dataset(dataset, session)
                    columns = session.describe(reader.select(text, session, new_rows=lambda _: "TRUE"))
            for setting in ("unique_key", "latest_by", "replace_by") if node.write and not node.copy else ():
                pick_columns(columns, getattr(node.write, setting), setting)
            nulls = ", ".join(f"{session.cast('NULL', column)} AS {column.sql}" for column in columns)
            stand_ins[node.name] = f"(SELECT {nulls})"
    return problems
