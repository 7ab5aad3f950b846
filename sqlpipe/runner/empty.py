"""`--empty`: builds each model from none of its inputs' rows, which proves its SQL at no cost."""

from dataclasses import replace
from typing import Any

from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.expressions import SqlText, Value
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node, Renderer
from sqlpipe.spec.tables import Table
from sqlpipe.sql.selects import reading


def emptied(node: Node, graph: Graph) -> Node:
    write = node.write
    if node.kind not in ("model", "snapshot") or node.refusal:
        return node
    if node.copy or node.local_render or (write and (write.cursor or write.deletes)):
        # It would move a checkpoint, or take the rows that it does not read for deleted.
        raise unsupported(f"--empty for '{node.name}', which loads from a source", node.place, "Exclude it.")
    assert node.render is not None
    if write and write.snapshot:
        write = write.model_copy(update={"snapshot": write.snapshot.model_copy(update={"is_partial": True})})
    return replace(node, write=write, render=_over_nothing(node.render, _inputs(node, graph)))


def _inputs(node: Node, graph: Graph) -> dict[Table | str, SqlText]:
    places: list[Table | str] = []
    for parent in graph.stored_parents(node):
        parts = parent.location.parts if parent.location else [parent.table]
        places += (part for part in parts if isinstance(part, str | Table))
    return {place: SqlText(f"SELECT * FROM {place} AS e WHERE 1 = 0") for place in places}


def _over_nothing(render: Renderer, inputs: dict[Table | str, SqlText]) -> Renderer:
    """The template sees its refs as they are, and so may ask about them."""

    def unread(part: str | Value) -> str | Value:
        is_dataset = isinstance(part, Value) and isinstance(part.value, Dataset)
        return Value(part.value.model_copy(update={"sample": 0})) if isinstance(part, Value) and is_dataset else part

    def rendered(**options: Any) -> SqlText:
        text = render(**options)
        return reading(inputs, SqlText(*map(unread, text.parts), origins=text.origins), "duckdb")

    return rendered
