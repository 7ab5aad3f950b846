"""Which files an ADF dataset means."""

import datetime as dt
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from sqlpipe.adf.bindings import files_of
from sqlpipe.adf.stores import Store
from sqlpipe.connections import moving
from sqlpipe.connections.files import OWN_FOLDER, Files, as_file
from sqlpipe.connections.stores.paths import DRAFT_PREFIX
from sqlpipe.load.state import digest
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.protocols import ConnectionEntry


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
        home = files_of(store.connection, context)
        if store.headers and _is_web(home):
            return cls(store, _with_headers(home, store.header_values, context))
        return cls(store, home)

    def locate(self, *parts: str) -> Path:
        text = "/".join(filter(None, (part.replace("\\", "/").strip("/") for part in (self.store.container, *parts))))
        if _is_web(self.home):
            return self.home.locate(PathText(text.removeprefix(f"{self.home.root}/")))
        # Of an HTTP dataset's URL, the path names the file.
        return self.in_service(re.sub(r"^\w+://[^/]*/|\?\w+=.*", "", text))

    def in_service(self, path: str) -> Path:
        """On a whole SFTP server, a dataset whose folder does not start with / starts where its user signs in."""
        server, is_absolute = self.home.store, (self.store.wildcard_folder or self.store.folder).startswith("/")
        start = server.login_folder if server and not (server.base or is_absolute) else ""
        return self.home.locate(PathText(f"./{start}/{path}"))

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

    @cached_property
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
        if not (after or before):
            return True
        at = dt.datetime.fromtimestamp(file.stat().st_mtime, dt.UTC)
        return (after is None or at >= after) and (before is None or at < before)

    def _candidates(self) -> list[Path]:
        store = self.store
        if self.is_one_file:
            return list(filter(None, [as_file(self.path)]))
        if store.file_list:
            return self._listed(self.in_service(store.file_list))
        folder, name = self._patterns
        folders, names = wildcard(folder.strip("/")) if folder else None, wildcard(name) if name else None
        container, base = self.locate(), self.base

        def is_wanted(file: Path) -> bool:
            within = file.relative_to(container)
            if store.prefix:
                return str(within).startswith(store.prefix)
            levels = within.parents if store.recursive else [within.parent]
            if folders and not any(folders.fullmatch(str(level)) for level in levels):
                return False
            return bool(names.fullmatch(file.name)) if names else not (folder and store.file) or file.name == store.file

        found = moving.files_under(base, is_deep=bool(store.recursive or folders or store.prefix))
        return [file for file in found if not any(map(is_own, file.parts[len(base.parts) :])) and is_wanted(file)]

    def _listed(self, listing: Path) -> list[Path]:
        if not listing.is_file():
            raise SqlpipeError(f"there is no file list at {listing}")
        files = [
            self.locate(self.store.folder, line.strip())
            for line in listing.read_text("utf-8-sig").splitlines()
            if line.strip()
        ]
        found = moving.each(as_file, files)
        if None in found:
            raise SqlpipeError(f"{listing.name} lists {files[found.index(None)]}, which is not there")
        return list(filter(None, found))


def _is_web(home: Files) -> bool:
    return bool(home.store and home.store.is_read_only)


def _with_headers(home: Files, headers: dict[str, str], context: Context) -> Files:
    """The same web server, sent these headers too."""
    connections = context.workspace.connections
    for name, value in headers.items():
        connections.secrets.add_setting(name, [value, value.rpartition(" ")[2]])
    settings = home.settings.model_dump()
    settings["headers"] |= headers
    entry = ConnectionEntry(f"{home.name}#{digest(headers)}", "files", lambda: settings)
    return connections.files(connections.add(entry))
