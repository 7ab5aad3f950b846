"""`check --connect`: has the target bind every node, over stand-ins with the columns that its parents would have."""

from sqlpipe.load import fragments
from sqlpipe.runner.context import Context
from sqlpipe.runner.shapes import Shapes, Unforeseen
from sqlpipe.runner.unit_tests import Trial
from sqlpipe.spec.errors import Problems
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node
from sqlpipe.spec.tables import Columns, pick_columns


def problems(graph: Graph, context: Context) -> Problems:
    """Below a node that has a problem, nothing more can be said."""
    found, known = Problems(), dict[str, Columns]()
    for node in graph.nodes.values():
        if node.kind == "source" and graph.children[node.name]:
            # One that is not there is a problem of each SELECT that does read it.
            with Problems().gather(), context.reader() as reader:
                Shapes(reader, graph, known).learn(node)
        is_ready = all(parent in known or graph.nodes[parent].kind == "source" for parent in node.parents)
        if is_ready and node.kind not in ("source", "exposure", "analysis") and not node.missing_vars:
            with found.gather(node.place), context.reader() as reader:
                _check(node, Shapes(reader, graph, known), context)
    return found


def _check(node: Node, shapes: Shapes, context: Context) -> None:
    if node.unit:
        shapes.describe(Trial(node, shapes, context.workspace.catalog).statement()[0])
        return
    if node.local_render and shapes.session.dialect != "duckdb":
        return
    try:
        columns = shapes.learn(node)
    except Unforeseen as reason:
        context.workspace.listener.notice(node.name, context.workspace.secrets.mask(f"not checked: {reason}"))
        return
    if (write := node.write) is None or node.copy or write.snapshot:
        return
    for setting in ("unique_key", "latest_by"):
        pick_columns(columns, getattr(write, setting), setting)
    for text in write.replace_by:
        fragments.column_of(text, columns, "replace_by" if "replace_by" in node.config else "unique_key")
    pick_columns(columns, tuple(filter(None, [write.cursor])), "cursor")
    if write.mode != "replace":
        shapes.check_increment(node, columns)
