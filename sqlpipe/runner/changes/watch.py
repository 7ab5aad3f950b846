"""Follows a build's nodes as they render and end, so that no template has to be run a second time."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from dataclasses import replace
from typing import Any

from sqlpipe.runner.changes.signatures import DIALECTS
from sqlpipe.runner.changes.tracking import Tracker
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.graph import Graph
from sqlpipe.spec.models import Node, Renderer
from sqlpipe.spec.runs import Status, StepResult
from sqlpipe.spec.selection import BuildOptions


class Watch:
    def __init__(
        self, graph: Graph, command: str, options: BuildOptions, rendered: dict[str, SqlText], context: Context
    ) -> None:
        """`rendered` is filled with the SQL that each node is built from."""
        self._graph, self._options, self._rendered, self._control = graph, options, rendered, context.control
        self._connections = context.workspace.connections
        dialect = self._connections.database().dialect
        if options.changed and dialect not in DIALECTS:
            raise unsupported(f"--changed on {dialect}")
        self._is_tracked = dialect in DIALECTS and (options.changed or command != "test")
        self._tracker: Tracker | None = None
        self._early: set[str] = set()

    @contextmanager
    def over(self, nodes: list[Node]) -> Iterator[list[Node]]:
        """Around a build of these nodes. Gives those to run."""
        options = self._options
        if nodes and self._is_tracked:
            self._tracker = Tracker(self._graph, self._connections, self._control, is_thorough=options.changed)
            if options.changed:
                due = self._tracker.due(nodes)
                self._control.notice(f"{len(nodes) - len(due):,} of {len(nodes):,} nodes are unchanged")
                nodes = due
        with self._tracker.recording(nodes) if self._tracker and nodes else nullcontext():
            if options.empty:
                self._tracker = None
            yield [self._watched(node) for node in nodes]

    def _watched(self, node: Node) -> Node:
        def watching(render: Renderer) -> Renderer:
            def rendered(**options: Any) -> SqlText:
                text = render(**options)
                if stand_ins := options.get("stand_ins"):
                    # A test of rows that are not published yet.
                    self._early.add(node.name)
                    if all(sql == str(self._graph.nodes[name].table) for name, sql in stand_ins.items()):
                        self._rendered[node.name] = text
                elif self._rendered.setdefault(node.name, text) is text and self._tracker:
                    self._tracker.begin(node, text, is_increment=options.get("incremental", False))
                return text

            return rendered

        local = node.local_render and watching(node.local_render)
        return replace(node, render=watching(node.render), local_render=local) if node.render else node

    @contextmanager
    def building(self, node: Node, result: StepResult) -> Iterator[None]:
        tracker = self._tracker
        if tracker and (node.render is None or node.name in self._rendered):
            tracker.begin(node, self._rendered.get(node.name))
        elif node.name in self._early and node.render:
            with suppress(SqlpipeError):
                node.render()
        yield
        if tracker and result.status is not Status.WARNED:
            tracker.end(node, result.rows)
