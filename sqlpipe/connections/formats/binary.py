"""Files as bytes. `load.binary` copies them, and they have no rows."""

from pathlib import Path

from sqlpipe.connections.formats import Format
from sqlpipe.connections.session import Query, Session
from sqlpipe.spec.errors import SqlpipeError


class Binary(Format):
    extension = ""

    def read(self, session: Session, files: list[Path], pattern: str | None = None) -> Query:
        raise self._no_rows()

    def prepare_to_write(self, existing: list[Path]) -> None:
        raise self._no_rows()

    def _no_rows(self) -> SqlpipeError:
        return SqlpipeError(f"{self.dataset.label} is binary, and has no rows", hint="Only a copy of files can use it.")
