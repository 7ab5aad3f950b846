"""The project and its runs as one HTML file."""

import os
from pathlib import Path

from sqlpipe.api.base import Base, Values
from sqlpipe.spec.errors import SqlpipeError, explained, refusing
from sqlpipe.spec.whole_files import write_whole

DEFAULT_FILE = ".sqlpipe/docs.html"


class Documenting(Base):
    def docs(
        self,
        output: str | os.PathLike[str] | None = None,
        *,
        connect: bool = False,
        runs: int = 500,
        vars: Values = None,
    ) -> Path:
        """Writes the page, with the latest `runs`, and returns its path.

        Columns are looked up in the target and in local files; with `connect`, on every other system too.
        """
        from sqlpipe.report import site

        file = self.folder / Path(output or DEFAULT_FILE).expanduser()
        with self._call(vars or {}, read_only=True) as call, refusing():
            if file.is_dir() or (file.exists() and file.suffix.lower() not in (".html", ".htm")):
                raise SqlpipeError(
                    f"{output} is there already, and is no HTML file", hint="Give a name like docs.html."
                )
            now = self._time()
            data = site.gather(
                call.catalog, call.workspace, call.reader().control, now, connect=connect, most_runs=runs
            )
            _replace(file, site.page(data))
        return file


def _replace(file: Path, text: str) -> None:
    try:
        file.parent.mkdir(parents=True, exist_ok=True)
        write_whole(file, text.encode(errors="replace"))
    except OSError as error:
        raise SqlpipeError(f"cannot write {file}: {error.strerror or explained(error)}") from error
