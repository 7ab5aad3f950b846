"""A REST source, whose pages are kept in one file and then read as any JSON is."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from urllib.parse import unquote, urlsplit

from sqlpipe.adf.bindings import bound_as_files
from sqlpipe.adf.files import Place
from sqlpipe.adf.scope import guid
from sqlpipe.adf.services.pagination import Rules
from sqlpipe.adf.stores import Store
from sqlpipe.connections.files import Files, FilesSettings
from sqlpipe.connections.http.messages import Answer, Request
from sqlpipe.connections.reader import Reader
from sqlpipe.connections.rest import paging
from sqlpipe.connections.rest.api import Rest
from sqlpipe.connections.rest.pages import Page
from sqlpipe.runner.context import Context
from sqlpipe.spec.errors import SqlpipeError

_NO_MORE = Answer(204, {}, b"")


def request_of(store: Store, api: Rest, method: str) -> Request:
    headers = {name: value for name, value in store.header_values.items() if name.lower() != "accept"}
    method = (store.method or method).upper()
    body = None if method == "GET" else store.body
    if method != "GET" and not any(name.lower() == "content-type" for name in headers):
        headers["Content-Type"] = "application/json"
    return api.request(method, store.url.strip(), headers, body)


def as_file(store: Store, **more: object) -> Store:
    return Store.parse({"connection": store.connection, "format": "json", **more})


def downloaded(store: Store, reader: Reader, context: Context) -> Place:
    connection = context.workspace.connections[bound_as_files(store.connection, context)]
    if isinstance(connection, Rest):
        rules = Rules(request_of(store, connection, "GET"), store.pagination)
        pages = connection.pages(rules, context.control, store.interval, store.request_timeout)
        contents: Iterator[bytes] = (page.content for page in pages if page.root)
    else:
        contents = _Saved(store, context).contents()
    # A sink that names no file takes this name, which is new for each run, as ADF's is.
    file = reader.engine().scratch_file().with_name(f"data_{guid(context.load_id)}.json")
    with file.open("wb") as spool:
        spool.writelines(content + b"\n" for content in contents)
    return Place(as_file(store, file=file.name), Files("", FilesSettings(), file.parent))


class _Saved:
    """A folder stands in for the API: a URL's path names a file, with or without its query, or `.json`."""

    def __init__(self, store: Store, context: Context) -> None:
        self._store, self._place, self._read = store, Place.of(as_file(store), context), set[Path]()
        path = re.sub(r"^\w+://[^/]*", "", store.url.strip()).lstrip("/")
        self._rules = Rules(Request("GET", f"http://saved/{path}"), store.pagination)
        self._rules.is_bounded = True

    def contents(self) -> Iterator[bytes]:
        path = self._store.url.strip().partition("?")[0]
        if "{" not in path and (folder := Place(as_file(self._store, folder=path), self._place.home)).path.is_dir():
            if not (files := folder.files()):
                raise self._missing(folder.path / "page.json")
            pages: Iterator[Page] = (
                Page(Request("GET", file.name), Answer(200, {}, file.read_bytes())) for file in files
            )
        else:
            pages = paging.read(self._rules, self._send, lambda *_: SqlpipeError(""), 1)
        return (page.content for page in pages if page.root)

    def _send(self, requests: Sequence[Request]) -> list[Answer | SqlpipeError]:
        url = urlsplit(requests[0].url)
        steps = unquote(url.path).strip("/").split("/")
        # A saved link has the whole URL, of which the linked service had the start.
        paths = ["/".join(steps[start:]) for start in range(len(steps) if self._read else 1)]
        ends = [*[f"?{url.query}", f"?{url.query}.json"] * bool(url.query), "", ".json"]
        files = (self._place.in_service(path + end) for path in paths for end in ends)
        if (file := next(filter(lambda each: each.is_file(), files), None)) is None:
            if self._read and self._rules.counts:
                return [_NO_MORE]
            raise self._missing(self._place.in_service(paths[0]))
        if file in self._read:
            return [_NO_MORE]
        self._read.add(file)
        return [Answer(200, {}, file.read_bytes())]

    def _missing(self, file: Path) -> SqlpipeError:
        hint = f"Save the API's answer there, or bind '{self._store.connection}' to a rest connection in profiles.yml."
        return SqlpipeError(f"there is no file {file}", hint=hint)
