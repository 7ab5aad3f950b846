"""Places boxes and routes the edges between them, with Graphviz's dot."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce
from operator import or_

import pygraphviz

from sqlpipe.spec.graph import parents_first

Size = tuple[float, float]
Point = tuple[int, int]
MOST_ROUTED = 150
"""Past this many boxes, dot works less hard and the page draws plain curves."""
_LONGEST_ROUTED = 600
_POINTS_PER_INCH = 72


@dataclass(frozen=True)
class Drawing:
    size: Point
    corners: list[Point]
    """The top left of each box."""
    routes: list[list[Point]]
    """The control points of each edge's Bézier curves, or none."""


def arrange(sizes: Sequence[Size], edges: Sequence[tuple[int, int]], *, downward: bool = False) -> Drawing:
    """Graphviz is given numbers alone, so no text of a user's is ever read as its language."""
    if len(sizes) < 2:
        width, height = sizes[0] if sizes else (0, 0)
        return Drawing((round(width), round(height)), [(0, 0)] * len(sizes), [[] for _ in edges])
    essential, length = _essentials(len(sizes), edges)
    is_routed = len(sizes) <= MOST_ROUTED and length <= _LONGEST_ROUTED
    care = min(1, (1500 / len(sizes)) ** 3)
    effort = {} if is_routed else {"splines": "none", "nslimit": care, "nslimit1": 2 * care, "mclimit": 0.3 * care}
    spacing = {"rankdir": "TB", "ranksep": 0.55} if downward else {"rankdir": "LR", "ranksep": 0.75}
    graph = pygraphviz.AGraph(directed=True, strict=False, nodesep=0.3, **spacing, **effort)
    graph.node_attr.update(shape="box", fixedsize="true", label="")
    graph.edge_attr.update(dir="none", tailport="s" if downward else "e", headport="n" if downward else "w")
    for index, (width, height) in enumerate(sizes):
        graph.add_node(index, width=width / _POINTS_PER_INCH, height=height / _POINTS_PER_INCH)
    for index, (tail, head) in enumerate(edges):
        if is_routed or (tail, head) in essential:
            graph.add_edge(tail, head, key=index)
    graph.layout("dot")
    left, bottom, right, top = map(float, graph.graph_attr["bb"].split(","))

    def point(text: str, size: Size = (0, 0)) -> Point:
        x, y = map(float, text.split(","))
        return round(x - left - size[0] / 2), round(top - y - size[1] / 2)

    corners = [point(graph.get_node(index).attr["pos"], size) for index, size in enumerate(sizes)]
    paths = (graph.get_edge(*edge, key=index).attr["pos"] if is_routed else "" for index, edge in enumerate(edges))
    routes = [[point(each) for each in (path or "").split()] for path in paths]
    if is_routed:
        steps = _steps(corners, sizes, edges, axis=int(downward))
        routes = [step or route for step, route in zip(steps, routes, strict=True)]
    return Drawing((round(right - left), round(top - bottom)), corners, routes)


def _essentials(count: int, edges: Sequence[tuple[int, int]]) -> tuple[set[tuple[int, int]], int]:
    """The edges that no longer path implies, and how many ranks all edges cross, which is what dot's time goes by."""
    parents: dict[int, list[int]] = {index: [] for index in range(count)}
    for tail, head in edges:
        parents[head].append(tail)
    ranks, ancestors, essential = [0] * count, [0] * count, set[tuple[int, int]]()
    for head in parents_first(parents, lambda head: reversed(parents[head])):
        implied = reduce(or_, (ancestors[tail] for tail in parents[head]), 0)
        essential.update((tail, head) for tail in parents[head] if not implied >> tail & 1)
        ancestors[head] = reduce(or_, (1 << tail for tail in parents[head]), implied)
        ranks[head] = max((ranks[tail] + 1 for tail in parents[head]), default=0)
    return essential, sum(abs(ranks[head] - ranks[tail]) for tail, head in edges)


def _steps(
    corners: list[Point], sizes: Sequence[Size], edges: Sequence[tuple[int, int]], axis: int
) -> Iterator[list[Point]]:
    """An even S for each edge from one rank to the next, where dot's own curve wavers. Others get no points."""
    spans = [(corner[axis], corner[axis] + size[axis]) for corner, size in zip(corners, sizes, strict=True)]
    middles = [corner[1 - axis] + size[1 - axis] / 2 for corner, size in zip(corners, sizes, strict=True)]
    for tail, head in edges:
        (_, start), (end, _) = spans[tail], spans[head]
        leaves = max(high for low, high in spans if low < start)
        arrives = min((low for low, high in spans if high > end), default=end)
        if leaves >= arrives or any(leaves < low < arrives for low, _ in spans):
            yield []
            continue
        turn = (leaves + arrives) / 2
        before = [(along, middles[tail]) for along in (start, start, leaves, leaves, turn)]
        after = [(along, middles[head]) for along in (turn, arrives, arrives, end, end)]
        yield [(round(point[axis]), round(point[1 - axis])) for point in before + after]
