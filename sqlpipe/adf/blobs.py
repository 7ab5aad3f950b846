"""The files that a storage event trigger watches."""

import glob
from collections.abc import Iterator
from pathlib import Path
from typing import Self

from pydantic import model_validator

from sqlpipe.adf.bindings import files_of
from sqlpipe.runner.context import Context
from sqlpipe.spec.base import Spec, Text, Texts
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.expressions import PathText


class Blobs(Spec):
    """Both ends are tested on `/CONTAINER/blobs/PATH`."""

    connection: Texts
    """The linked services that may stand for the storage account."""
    begins_with: Text = ""
    """What a blob's path, as `/CONTAINER/blobs/PATH`, must begin with."""
    ends_with: Text = ""
    """What it must end with."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if not (self.begins_with or self.ends_with):
            raise ValueError("give 'begins_with', 'ends_with' or both")
        return self

    def files(self, context: Context) -> Iterator[tuple[str, Path]]:
        begins = "/" + self.begins_with.lstrip("/")
        container, _, inside = begins[1:].partition("/blobs/")
        folder = glob.escape(f"{container}/{inside}".rpartition("/")[0]) if "/" in begins[1:] else "*"
        if not inside and "/" in container:
            folder = glob.escape(container.partition("/")[0])
        everything = Dataset(path=PathText(f"./{folder}/**/*", f"./{folder}/**/*"))
        for name in self._services(context):
            home = files_of(name, context)
            for file in home.match(everything).files:
                subject = "/" + (path := home.relative(file)).replace("/", "/blobs/", 1)
                if subject.startswith(begins) and subject.endswith(self.ends_with):
                    yield path, file

    def _services(self, context: Context) -> list[str]:
        """Those that the profile binds, if it binds any."""
        bound = {name.lower() for name, entry in context.workspace.connections.entries.items() if entry.place}
        return [name for name in self.connection if name.lower() in bound] or list(self.connection)
