"""Exposures: the dashboards and programs that read a project's models."""

from collections.abc import Callable
from typing import Any, ClassVar, Literal

from sqlpipe.spec.base import Keys, Spec, Text, Texts
from sqlpipe.spec.errors import Place
from sqlpipe.spec.models import Node


class _Exposure(Spec):
    inert_keys: ClassVar[Keys] = ("docs",)

    name: Text
    """What `exposure:` selects it by."""
    type: Literal["dashboard", "notebook", "analysis", "ml", "application"]
    """What kind of thing it is."""
    label: Text | None = None
    """A name for people."""
    maturity: Literal["low", "medium", "high"] | None = None
    """How far it can be relied on."""
    url: Text | None = None
    """Where it is."""
    description: Text = ""
    """Shown by `docs`."""
    owner: dict[str, Any] = {}
    """Its `name` and `email`."""
    depends_on: Texts = ()
    """What it reads, as `ref(...)` and `source(...)`."""
    tags: Texts = ()
    """Labels to select by."""
    meta: dict[str, Any] = {}
    """Any keys of your own."""
    config: dict[str, Any] = {}
    """Its `enabled`, `tags` and `meta`."""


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
