"""Exposures: the dashboards and programs that read a project's models."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from sqlpipe.spec.base import Keys, Spec, Text, Texts
from sqlpipe.spec.errors import Place
from sqlpipe.spec.models import Node


class _Exposure(Spec):
    inert_keys: ClassVar[Keys] = ("docs",)

    name: Text
    type: Literal["dashboard", "notebook", "analysis", "ml", "application"]
    label: Text | None = None
    maturity: Literal["low", "medium", "high"] | None = None
    url: Text | None = None
    description: Text = ""
    owner: dict[str, Any] = {}
    depends_on: Texts = ()
    tags: Texts = ()
    meta: dict[str, Any] = {}
    config: dict[str, Any] = {}


def read(
    tree: Any,
    place: Place,
    render: Callable[[Any, Place], Any],
    node_named: Callable[[str, Place], str],
    describe: Callable[[str, Place], str],
) -> tuple[Node, dict[str, Place]] | None:
    """The node and its parents, or None if it is disabled."""
    entry = _Exposure.parse(tree, place)
    facts = render(
        entry.model_dump(exclude={"name", "description", "depends_on", "tags", "config"}) | entry.config, place
    )
    if str(facts.get("enabled")).lower() == "false":
        return None
    parents = {
        node_named(call, spot := place / "depends_on" / index): spot
        for index, call in enumerate(entry.depends_on)
        if not call.lstrip("{ ").startswith("metric")
    }
    more = facts.pop("tags", None) or ()
    tags = (*entry.tags, *([more] if isinstance(more, str) else more))
    name, description = f"exposure:{entry.name}", describe(entry.description, place)
    return Node(name, "exposure", place, tags, description=description, config=facts, stem=entry.name), parents
