"""The sides of `sqlpipe copy`, as people write them on a command line."""

import glob
import re
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from sqlpipe.connections.base import Database
from sqlpipe.connections.pool import Connections
from sqlpipe.connections.stores import STORES, scheme_of
from sqlpipe.connections.stores.paths import RemotePath
from sqlpipe.project.catalog import ProjectCatalog
from sqlpipe.spec.control import Control
from sqlpipe.spec.datasets import Dataset
from sqlpipe.spec.errors import SqlpipeError, unknown
from sqlpipe.spec.expressions import PathText
from sqlpipe.spec.protocols import ConnectionEntry

_FILE_DATABASES = {".duckdb": "duckdb", ".ddb": "duckdb", ".sqlite": "sqlite", ".sqlite3": "sqlite"}
_SERVERS = {"postgresql": "postgres", "mariadb": "mysql"} | {
    name: name for name in ("postgres", "mysql", "oracle", "mongodb")
}
_SPILLED_PASSWORD = re.compile(r"[\w+]+://[^/:@]*:(?!\d+([/?#,]|$))[^@]*[/#@\s][^?]*@")


def parse(text: str, catalog: ProjectCatalog, connections: Connections) -> Dataset:
    """A dataset, CONNECTION:TABLE, CONNECTION:PATH, a database URL or file with #TABLE, a file or a folder."""
    if _SPILLED_PASSWORD.match(text):
        # Part of it would be taken for the host or the database, which errors and history show.
        hint = "Write / as %2F, @ as %40, # as %23 and a space as %20."
        raise SqlpipeError("a URL's password has a character that must be escaped", hint=hint)
    if scheme_of(text) in STORES:
        return in_store(text, connections)
    place, _, table = text.rpartition("#") if "#" in text else (text, "", "")
    if entry := _database(place, connections):
        return Dataset(connection=connections.add(entry), table=table or "*")
    name, colon, rest = text.partition(":")
    if colon and name in connections.entries:
        service = connections.service(name)
        if service and service.place == "path":
            return Dataset(connection=name, path=PathText(rest or "/"))
        if service or isinstance(connections[name], Database):
            return Dataset(connection=name, table=rest or "*")
        return Dataset(connection=name, path=path_of(rest or "./", connections.files(name).root))
    if colon and re.fullmatch(r"\w+", name) and not rest.startswith("//") and not (catalog.folder / text).exists():
        raise unknown("connection", name, connections.entries)
    return catalog.dataset(text, {}, {}) if text in catalog.datasets else Dataset(path=path_of(text, catalog.folder))


def destination(text: str, catalog: ProjectCatalog, connections: Connections) -> Dataset:
    """As `parse`, or a model, or a table of the target."""
    if node := catalog.graph().nodes.get(text):
        return node.elsewhere or Dataset(table=str(node.table))
    if re.fullmatch(r"\w+(\.\w+)?", text) and text not in catalog.datasets and not (catalog.folder / text).exists():
        with connections.session(connections.database(), Control()) as session:
            if not session.kind(session.find(session.database.table(text))):
                raise unknown("model or table", text, catalog.graph().nodes)
        return Dataset(table=text)
    return parse(text, catalog, connections)


def path_of(text: str, root: Path) -> PathText:
    if isinstance(root, RemotePath):
        is_bare = not (glob.has_magic(text) or text.endswith("/") or Path(text).suffix)
        return PathText(text + "/" * (is_bare and (root / text).is_dir()))
    text += "/" * ((root / text).is_dir() and not text.endswith("/"))
    return PathText(text, glob.escape(text) if (root / text).exists() else text)


def in_store(text: str, connections: Connections) -> Dataset:
    """The server or container is a connection, which keeps the URL's secrets. The rest is a path on it."""
    scheme, _, rest = text.partition("://")
    is_web = scheme.lower() in ("http", "https")
    # Elsewhere, ? is a wildcard unless a SAS follows it.
    rest, _, query = rest.partition("#")[0].partition("?") if is_web or "sig=" in rest else (rest, "", "")
    steps, depth = rest.split("/"), 2 if is_web and scheme_of(text) == "az" else 1
    root, path = f"{scheme}://{'/'.join(steps[:depth])}/", "/".join(steps[depth:])
    connections.secrets.add_setting("url", text)
    connections.secrets.add(query)
    name = re.sub(r":[^/@]*@", "@", root).removesuffix("/")
    settings = {"path": f"{root}?{query}" if query else root}
    while name in connections.entries and connections.entries[name].settings() != settings:
        # The two sides of a copy may differ only in their secrets.
        name += "/"
    home = connections.files(connections.add(ConnectionEntry(name, "files", lambda: settings)))
    if is_web and scheme_of(text) != "az":
        return Dataset(connection=name, path=PathText(path, glob.escape(path)))
    return Dataset(connection=name, path=path_of((unquote(path) if is_web else path) or "./", home.root))


def _database(place: str, connections: Connections) -> ConnectionEntry | None:
    scheme, is_url, rest = place.partition("://")
    settings: dict[str, Any]
    if is_url and (kind := _SERVERS.get(scheme.partition("+")[0], "")):
        connections.secrets.add_setting("url", place)
        name, settings = (
            re.sub(r":[^/@]*@|\?.*", lambda cut: "@" * cut[0].endswith("@"), rest),
            {"url": place},
        )
    elif is_url and scheme in ("mssql", "sqlserver"):
        url = urlsplit(place)
        given = {"host": url.netloc.rpartition("@")[2].replace(":", ","), "database": url.path.removeprefix("/")}
        given |= {"user": url.username or "", "password": url.password or ""}
        kind, name = "sqlserver", f"{given['host']}{url.path}"
        settings = {key: unquote(value) for key, value in given.items()} | dict(parse_qsl(url.query))
        connections.secrets.add([url.password, settings["password"], settings.get("client_secret")])
    elif is_url and scheme in _FILE_DATABASES.values():
        # As in SQLAlchemy, three slashes begin a relative path and four an absolute one.
        path = unquote(rest).removeprefix("/")
        is_absolute = (
            rest.startswith("/") and not (connections.folder / path).parent.is_dir() and Path("/", path).parent.is_dir()
        )
        kind, name, settings = scheme, path, {"path": f"/{path}" if is_absolute else path}
    elif not is_url and (kind := _FILE_DATABASES.get(Path(place).suffix, "")):
        name, settings = place, {"path": place}
    else:
        return None
    return ConnectionEntry(f"{kind}://{name}", kind, lambda: settings)
