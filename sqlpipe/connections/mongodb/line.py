"""One step's use of the driver's client: its keys, its calls, and what their failures mean."""

import uuid
from collections.abc import Callable
from functools import cached_property
from typing import Any, ClassVar, TypeVar
from urllib.parse import unquote

import pymongo
from bson.errors import BSONError
from pydantic import Field
from pymongo import errors

from sqlpipe.connections import remote
from sqlpipe.spec.base import Text
from sqlpipe.spec.control import Control
from sqlpipe.spec.errors import SqlpipeError

T = TypeVar("T")
Document = dict[str, Any]


class MongoSettings(remote.Patience):
    synonyms: ClassVar[dict[str, str]] = {
        "uri": "url",
        "connection_string": "url",
        "username": "user",
        "dbname": "database",
    }

    url: Text | None = Field(default=None, repr=False)
    """A `mongodb://` URL, with any of the driver's options. A key wins over it."""
    host: Text = "127.0.0.1"
    """The server."""
    port: int = 27017
    """The server's port."""
    database: Text | None = None
    """The database of its collections."""
    user: Text | None = None
    """Who signs in."""
    password: Text | None = Field(default=None, repr=False)
    """The user's password."""
    auth_source: Text | None = None
    """The database that knows the user."""
    tls: bool | None = None
    """Whether to encrypt."""

    @cached_property
    def _parts(self) -> tuple[str, str, str]:
        """The URL's sign-in, hosts and database. The driver's own reading of one may ask DNS."""
        start = (self.url or f"//{self.host}:{self.port}").partition("//")[2].partition("?")[0]
        sign_in, _, rest = start.rpartition("@")
        hosts, _, database = rest.partition("/")
        return sign_in, hosts, unquote(database)

    @property
    def server(self) -> str:
        return self._parts[1]

    @property
    def database_name(self) -> str:
        if not (name := self.database or self._parts[2]):
            raise SqlpipeError(
                f"no database on {self.server} is named", hint="Give 'database', or end the URL with it."
            )
        return name

    def reason(self, error: Exception) -> str:
        details = getattr(error, "details", None)
        details = details if isinstance(details, dict) else {}
        first = next(iter([*details.get("writeErrors", ()), *details.get("writeConcernErrors", ())]), details)
        text = first.get("errmsg") or str(error).partition(" (configured timeouts")[0].partition(", Timeout: ")[0]
        in_url = self._parts[0].partition(":")[2]
        return remote.masked(text, self.password, in_url, unquote(in_url))

    def client(self) -> "pymongo.MongoClient[Document]":
        given = {"username": self.user, "password": self.password, "authSource": self.auth_source, "tls": self.tls}
        timeouts = dict.fromkeys(("connectTimeoutMS", "serverSelectionTimeoutMS"), round(self.connect_timeout * 1000))
        options: dict[str, Any] = {key: value for key, value in given.items() if value is not None}
        options |= {key: value for key, value in timeouts.items() if key.lower() not in (self.url or "").lower()}
        return pymongo.MongoClient(
            self.url or f"mongodb://{self.server}",
            datetime_conversion="DATETIME_MS",
            uuidRepresentation="standard",
            **options,
        )


class Line:
    """Each operation carries `tag` as its comment, by which it can be found on the server and ended."""

    def __init__(self, client: "pymongo.MongoClient[Document]", settings: MongoSettings, control: Control) -> None:
        self.settings, self.control, self.tag = settings, control, f"sqlpipe {uuid.uuid4().hex}"
        self.database, self._admin = client[settings.database_name], client.admin
        self._watch = remote.Watch(lambda: self.end(self.tag), self._is_alive, settings.connect_timeout)

    def end(self, tag: str) -> bool:
        """Asks the server to stop the operations of this user with that tag, and says whether there were any."""
        running = list(self._admin.aggregate([{"$currentOp": {}}, {"$match": {"command.comment": tag}}]))
        for operation in running:
            self._admin.command("killOp", op=operation["opid"])
        return bool(running)

    def _is_alive(self) -> bool:
        return bool(self._admin.command("ping"))

    def call(self, work: Callable[[], T]) -> T:
        try:
            return self._watch.call(work, self.control)
        except errors.ServerSelectionTimeoutError as error:
            hint = "Check that the server is up, and its address."
            raise Passing(
                f"cannot connect to {self.settings.server}: {self.settings.reason(error)}", hint=hint
            ) from None
        except (errors.ConnectionFailure, errors.CursorNotFound, TimeoutError) as error:
            kind = SqlpipeError if self._watch.is_abandoned else Passing
            raise kind(f"lost the connection to {self.settings.server}: {self.settings.reason(error)}") from None
        except (errors.PyMongoError, BSONError, OverflowError) as error:
            raise SqlpipeError(f"MongoDB at {self.settings.server}: {self.settings.reason(error)}") from None

    def again(self, attempt: Callable[[], T]) -> T:
        """For work that may be done twice."""

        def passing(error: Exception) -> str:
            return error.message if isinstance(error, Passing) else ""

        return remote.retrying(attempt, passing, self.settings.retries, self.settings.retry_interval, self.control)

    def ask(self, work: Callable[[], T]) -> T:
        return self.again(lambda: self.call(work))

    def described(self, name: str) -> Document | None:
        """A collection's `type` and `options`, or None if there is no such thing."""
        found = self.ask(lambda: list(self.database.list_collections(filter={"name": name})))
        return dict(found[0]) if found else None


class Passing(SqlpipeError):
    """A failure that may be over by the next attempt."""
