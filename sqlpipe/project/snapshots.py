"""Snapshots, from `{% snapshot %}` blocks and from YAML."""

import re
from collections.abc import Iterator
from typing import Literal

from sqlpipe.project import yaml
from sqlpipe.project.properties import Properties
from sqlpipe.project.settings import Layout
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import Place, Problems, SqlpipeError
from sqlpipe.spec.models import StoredConfig
from sqlpipe.spec.snapshots import Snapshot, Snapshotting
from sqlpipe.spec.writes import Write

STRATEGIES = ("timestamp", "check")
_TAG = re.compile(r"\{#.*?#\}|\{%-?\s*(?:snapshot\s+(?P<name>\w+)|(?P<end>endsnapshot))\s*-?%\}", re.DOTALL)


class SnapshotConfig(StoredConfig, Snapshot):
    materialized: Literal["snapshot"] = "snapshot"
    """It can be nothing else."""
    target_schema: Text | None = None
    """The exact name of its schema."""
    target_database: Text | None = None
    """The exact name of its database."""

    def write(self) -> Write:
        policy = {"allow_empty": True, "owns_table": True, "snapshot": Snapshotting(settings=self)}
        return Write.parse({"mode": "merge", **policy})


def texts(
    layout: Layout, properties: Properties, problems: Problems
) -> Iterator[tuple[str, tuple[str, ...], str, Place]]:
    """Each snapshot's name, folders, template and place."""
    for file, shown, folders in layout.files(layout.settings.snapshot_paths, ".sql"):
        with problems.gather():
            for name, text, place in _blocks(yaml.read_text(file, shown), shown):
                yield name, (*folders, file.stem), text, place
    for name, described in properties.described.items():
        if (relation := described.entry.relation) and described.package == layout.name:
            place = described.place / "relation"
            call = relation.strip().removeprefix("{{").removesuffix("}}")
            yield name, layout.folders_of(place), f"select * from {{{{ {call} }}}}", place


def _blocks(text: str, file: str) -> Iterator[tuple[str, str, Place]]:
    def place(position: int) -> Place:
        return Place.at(file, text.count("\n", 0, position) + 1)

    tags = [tag for tag in _TAG.finditer(text) if tag["name"] or tag["end"]]
    hint = "Write it between {% snapshot NAME %} and {% endsnapshot %}."
    if not tags and re.search(r"\{\{", _TAG.sub("", text)):
        raise SqlpipeError("this file has no snapshot block", Place(file), hint)
    for start, end in zip(tags[::2], [*tags[1::2], None], strict=False):
        if not (start["name"] and end and end["end"]):
            raise SqlpipeError("this snapshot block is not closed, or not opened", place(start.start()), hint)
        yield start["name"], text[start.end() : end.start()], place(start.end())
