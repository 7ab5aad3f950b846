"""`check`: what DuckDB's parser, and with `--connect` the target, says of each node. Nothing is changed."""

from contextlib import suppress

from sqlpipe.connections import duckdb
from sqlpipe.runner.context import Context
from sqlpipe.runner.plans import KINDS
from sqlpipe.runner.preview import is_transpiled, target_dialect
from sqlpipe.spec.errors import NotConnected, Problems
from sqlpipe.spec.graph import Graph, reach
from sqlpipe.sql.locate import located
from sqlpipe.sql.values import bind


def syntax_problems(graph: Graph, dialect: str) -> Problems:
    """What DuckDB's parser says of each node written for it. Nothing is opened."""
    problems = Problems()
    for node in graph.nodes.values() if dialect == "duckdb" else ():
        if node.render and not node.missing_vars and node.kind != "analysis":
            with (
                problems.gather(node.place),
                suppress(NotConnected),
                located(text := node.render(stand_ins=dict.fromkeys(node.parents, "parent"))),
            ):
                duckdb.parse(bind(text, dialect, lambda _: "stand_in"))
    return problems


def column_problems(graph: Graph, context: Context) -> Problems:
    """Has the target bind each node's SELECT, with empty stand-ins for the models above it."""
    if is_transpiled(context.workspace.connections):
        return _transpiled_problems(graph, context)
    from sqlpipe.runner import columns

    return columns.problems(graph, context)


def _transpiled_problems(graph: Graph, context: Context) -> Problems:
    from sqlpipe.runner.rehearsal import Rehearsal

    with context.reader() as reader:
        rehearsal = Rehearsal(reader, target_dialect(reader.connections))
        unready = reach(graph.children, (name for name, node in graph.nodes.items() if node.missing_vars))
        stored = (
            node for node in graph.nodes.values() if node.kind in KINDS["build"] and node.materialized != "ephemeral"
        )
        list(rehearsal.nodes((node for node in stored if node.name not in unready), graph))
    return rehearsal.problems
