"""Which files an ADF dataset means, and their rows."""

import datetime as dt
import glob
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from sqlpipe.adf.stores import Store, files_of
from sqlpipe.connections import formats
from sqlpipe.connections.files import OWN_FOLDER, Files
from sqlpipe.connections.session import Query, Session
from sqlpipe.runner.context import Context
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unsupported
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import string

PATH_COLUMN = "_sqlpipe_file"
PACKINGS = {"gzip": ".gz", "zipdeflate": ".zip"}


def wildcard(pattern: str) -> re.Pattern[str]:
    """`*` is any run, `?` is one character or none, and `^` escapes."""
    marks = {"*": "[^/]*", "?": "[^/]?", "**": ".*"}
    return re.compile(
        "".join(
            marks.get(mark) or re.escape(mark[-1])
            for mark in re.findall(r"\^.|\*\*?|.", re.sub(r"\*{3,}", "**", pattern))
        ),
        re.DOTALL,
    )


@dataclass(frozen=True)
class Place:
    """Where a dataset is, inside its connection's folder."""

    store: Store
    home: Files

    @classmethod
    def of(cls, store: Store, context: Context) -> "Place":
        return cls(store, files_of(store.connection, context))

    def locate(self, *parts: str) -> Path:
        text = "/".join(filter(None, (part.replace("\\", "/").strip("/") for part in (self.store.container, *parts))))
        # Of an HTTP dataset's URL, the path names the file.
        return self.home.locate(PathText("./" + re.sub(r"^\w+://[^/]*/|\?\w+=.*", "", text)))

    @property
    def path(self) -> Path:
        return self.locate(self.store.folder, self.store.file)

    @property
    def _patterns(self) -> tuple[str | None, str | None]:
        store = self.store
        folder, file = (
            text if store.has_wildcards and re.search(r"[*?]", text) else None for text in (store.folder, store.file)
        )
        return store.wildcard_folder or folder, store.wildcard_file or file

    @property
    def is_one_file(self) -> bool:
        return not (any(self._patterns) or self.store.prefix or self.store.file_list or self.path.is_dir()) and bool(
            self.store.file or self.path.is_file()
        )

    @property
    def base(self) -> Path:
        """The folder that the files' relative paths start from."""
        if self.is_one_file:
            return self.path.parent
        if pattern := self._patterns[0] or self.store.prefix:
            has_marks = re.search(r"[*?]", pattern) or self.store.prefix
            return self.locate(re.split(r"[*?]", pattern)[0].rpartition("/")[0] if has_marks else pattern)
        return self.locate(self.store.folder) if self._patterns[1] or self.store.file_list else self.path

    def files(self) -> list[Path]:
        return [file for file in self._candidates() if self.is_in_time(file)]

    def require(self) -> list[Path]:
        """As in ADF, a filter may leave nothing, but the file or folder itself must be there."""
        wanted = self.path if self.is_one_file else self.base
        if not wanted.exists():
            hint = f"Put it there, or bind '{self.store.connection}' to a files connection in profiles.yml."
            raise SqlpipeError(f"there is no {'file' if self.is_one_file else 'folder'} {wanted}", hint=hint)
        return self.files()

    def is_in_time(self, file: Path) -> bool:
        after, before = self.store.modified_after, self.store.modified_before
        at = dt.datetime.fromtimestamp(file.stat().st_mtime, dt.UTC)
        return (after is None or at >= after) and (before is None or at < before)

    def _candidates(self) -> list[Path]:
        store = self.store
        if self.is_one_file:
            return [self.path] if self.path.is_file() else []
        if store.file_list:
            return self._listed(self.home.locate(PathText(f"./{store.file_list}")))
        folder, name = self._patterns
        folders, names = wildcard(folder.strip("/")) if folder else None, wildcard(name) if name else None
        container, found = self.locate(), []
        for home, inner, files in os.walk(self.base):
            inner[:] = sorted(each for each in inner if each != OWN_FOLDER)
            within = Path(home).relative_to(container)
            levels = [within, *(within.parents if store.recursive else ())]
            is_wanted = (
                any(folders.fullmatch(str(level)) for level in levels)
                if folders
                else store.recursive or Path(home) == self.base
            )
            if store.prefix:
                found += [Path(home, file) for file in sorted(files) if str(within / file).startswith(store.prefix)]
            elif is_wanted:
                found += [
                    Path(home, file)
                    for file in sorted(files)
                    if (names.fullmatch(file) if names else not (folder and store.file) or file == store.file)
                ]
        return found

    def _listed(self, listing: Path) -> list[Path]:
        if not listing.is_file():
            raise SqlpipeError(f"there is no file list at {listing}")
        files = [
            self.locate(self.store.folder, line.strip())
            for line in listing.read_text("utf-8-sig").splitlines()
            if line.strip()
        ]
        if missing := [file for file in files if not file.is_file()]:
            raise SqlpipeError(f"{listing.name} lists {missing[0]}, which is not there")
        return files

    def rows(
        self,
        session: Session,
        files: list[Path],
        *,
        with_paths: bool = False,
        rejects: list[formats.Reject] | None = None,
    ) -> Query:
        """As ADF reads them: delimited text is all text, and with no header its columns are Prop_0 and so on."""
        store = self.store
        kind = format_of(store, files[0].name)
        kind.rejects = rejects if kind.sets_rows_aside else None
        if not (with_paths or store.partitions):
            query = kind.read(session, files)
        else:
            each = (kind.read(session, [file]).select(self._about(file, with_paths=with_paths)).sql for file in files)
            query = Query(session, " UNION ALL BY NAME ".join(each), inferred=True)
        if store.format != "csv":
            return query
        fields = []
        for index, column in enumerate(query.columns()):
            is_cell = column.name != PATH_COLUMN and (store.header or re.fullmatch(r"column_?\d+", column.name))
            given = store.columns[index] if index < len(store.columns) else f"Prop_{index}"
            value = f"nullif({column.sql}, {string(store.null_value or '')})" if is_cell else column.sql
            fields.append(f"{value} AS {quote(given) if is_cell and not store.header else column.sql}")
        return query.select(", ".join(fields))

    def _about(self, file: Path, *, with_paths: bool) -> str:
        root = self.home.locate(PathText(f"./{self.store.partition_root}")) if self.store.partition_root else self.base
        folders = Path(os.path.relpath(file.parent, root)).parts if self.store.partitions else ()
        added = dict(folder.split("=", 1) for folder in folders if "=" in folder)
        added |= {PATH_COLUMN: str(file.relative_to(self.base))} if with_paths else {}
        return ", ".join(["*", *(f"{string(value)} AS {quote(name)}" for name, value in added.items())])


def packing_of(store: Store) -> str:
    """The suffix that stands for the dataset's compression."""
    name = (store.compression or "none").lower()
    if name not in ("none", *PACKINGS):
        raise unsupported(f"the compression '{store.compression}'")
    return PACKINGS.get(name, "")


def format_of(store: Store, name: str, *, for_writing: bool = False) -> formats.Format:
    """The native format, with every setting stated, so that nothing is detected."""
    kind = store.format
    options: dict[str, Any] = {}
    if kind in ("csv", "json", "xml"):
        options["encoding"] = store.encoding
    if kind == "csv":
        delimiter = {"\\t": "\t"}.get(store.delimiter, store.delimiter)
        options |= {"delimiter": delimiter, "quote": store.quote, "header": store.header}
        options["escape"] = store.quote if store.escape == "none" else store.escape
        if store.newline not in (None, "\n", "\r\n", "\r") and (
            for_writing or not re.fullmatch(r"[\r\n\\rn, ]+", store.newline or "") or store.newline == ","
        ):
            raise unsupported(f"the row delimiter {store.newline!r}")
        reading = {"skip": store.skip, "infer": False, "trim": False}
        writing = {"newline": store.newline or "crlf", "null_values": [store.null_value or ""]}
        options |= writing | {"quote_all": store.quote_all and store.quote != "none"} if for_writing else reading
    if kind == "json" and for_writing and store.json_layout.lower() != "arrayofobjects":
        kind = "jsonl"
    if kind == "excel":
        options |= {
            "sheet": store.sheet or (None if store.sheet_index is None else store.sheet_index + 1),
            "range": store.range,
        }
    shown = name.removesuffix(".gz").removesuffix(".zip") + packing_of(store)
    stated = {key: value for key, value in options.items() if value is not None}
    return formats.of(Dataset.parse({"path": PathText(shown, glob.escape(shown)), "format": kind, **stated}))
