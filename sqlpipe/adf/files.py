"""Which files an ADF dataset means."""

import datetime as dt
import os
import re
from dataclasses import dataclass
from pathlib import Path

from sqlpipe.adf.stores import Store, files_of
from sqlpipe.connections.files import OWN_FOLDER, Files
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import PathText

DRAFT_PREFIX = ".sqlpipe-draft-"


def is_own(name: str) -> bool:
    """Whether it is sqlpipe's own, such as the draft that a killed Copy left."""
    return name == OWN_FOLDER or name.startswith(DRAFT_PREFIX)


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
        for home, inner, entries in os.walk(self.base):
            inner[:], files = ([name for name in sorted(each) if not is_own(name)] for each in (inner, entries))
            within = Path(home).relative_to(container)
            levels = [within, *(within.parents if store.recursive else ())]
            is_wanted = (
                any(folders.fullmatch(str(level)) for level in levels)
                if folders
                else store.recursive or Path(home) == self.base
            )
            if store.prefix:
                found += [Path(home, file) for file in files if str(within / file).startswith(store.prefix)]
            elif is_wanted:
                found += [
                    Path(home, file)
                    for file in files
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
