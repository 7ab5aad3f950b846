"""`copies`: one incremental model for each row of a catalogue."""

from collections.abc import Iterator
from typing import Any

from pydantic import Field

from sqlpipe.project import yaml
from sqlpipe.project.functions import Vars
from sqlpipe.project.settings import Layout
from sqlpipe.project.trees import Trees
from sqlpipe.spec.base import Text, Texts
from sqlpipe.spec.datasets import TARGET, Dataset, OptionalDataset
from sqlpipe.spec.errors import Place, Problems, Refused, SqlpipeError
from sqlpipe.spec.models import CopySource, Node
from sqlpipe.spec.tables import Table


class _Copy(CopySource):
    name: Text
    """The model's name."""
    to: OptionalDataset = None
    """The dataset to write: by default, a table of that name in the target."""
    tags: Texts = ()
    """Labels to select by."""
    description: Text = ""
    """Shown by `docs`."""
    enabled: bool = True
    """With `false`, the row makes no model."""
    custom_schema: Text | None = Field(default=None, alias="schema")
    """It lands in `<target schema>_<schema>`."""


def read(tree: Any, place: Place, layout: Layout, trees: Trees, schema: str, variables: Vars) -> Iterator[Node]:
    given, problems = dict(yaml.mapping(tree, place, "an entry of 'copies'")), Problems()
    each = trees.render(given.pop("each", [None]), place / "each", {"var": variables.var})
    settings = trees.settings(_Copy, given, place, problems)
    problems.refuse()
    for item, origin in _rows(each, place / "each", layout):
        try:
            copy = settings.evaluate({"item": item, "var": variables.var, "params": variables.parameters})
            write = copy.as_write(default=None if copy.cursor or copy.new_files else "replace")
        except SqlpipeError as error:
            for problem in Refused(error).problems:
                problems.add(f"{problem.message} (for the row at {origin})", problem.place or place, problem.hint)
            continue
        to = copy.to or Dataset(table=str(Table(copy.name)))
        home = f"{schema}_{copy.custom_schema}" if copy.custom_schema else schema
        is_in_target = to.table is not None and to.connection in (None, TARGET)
        table = Table.parse(to.table, home) if to.table and is_in_target else Table(copy.name, home)
        if copy.enabled:
            yield Node(
                copy.name,
                "model",
                place,
                copy.tags,
                materialized="table" if write.mode == "replace" else "incremental",
                description=copy.description,
                table=table,
                elsewhere=None if is_in_target else to,
                write=write,
                copy=copy,
            )
    problems.refuse()


def _rows(each: Any, place: Place, layout: Layout) -> list[tuple[Any, Place]]:
    if not isinstance(each, str):
        return list(yaml.entries(each, place, "'each'"))
    beside = (layout.folder / place.file).parent
    file = next((folder / each for folder in (layout.folder, beside) if (folder / each).is_file()), None)
    if file is None:
        raise SqlpipeError(
            f"there is no file '{each}'", place, "A path starts at the project folder, or beside this file."
        )
    if file.suffix.lower() in (".yml", ".yaml", ".json"):
        return list(yaml.entries(*yaml.read(file, each), "a catalogue"))
    from sqlpipe.connections.formats.csv.cells import text_rows

    return [
        ({name.lower(): cell for name, cell in row.items()} | row, Place.at(each, line))
        for line, row in text_rows(file, each)
    ]
