"""What every connection offers."""

from abc import ABC, abstractmethod
from contextlib import AbstractContextManager
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from sqlpipe.spec.base import Spec
from sqlpipe.spec.control import Control
from sqlpipe.spec.secrets import Secrets
from sqlpipe.spec.tables import Table

if TYPE_CHECKING:
    from sqlpipe.connections.session import Session


class Connection(ABC):
    """A system that holds data. Making one contacts nothing."""

    Settings: ClassVar[type[Spec]]

    def __init__(self, name: str, settings: Any, folder: Path, *, read_only: bool = False) -> None:
        self.name, self.settings, self.folder, self.read_only = name, settings, folder, read_only
        self.secrets = Secrets()
        """Is told of each credential that the connection comes by, so that no output shows it."""

    @property
    @abstractmethod
    def address(self) -> str:
        """Which system this is, with no secret, and the same when the project folder moves."""

    @abstractmethod
    def probe(self, control: Control) -> str:
        """Reaches the system, and says what answered."""

    def release(self) -> None:  # noqa: B027
        """Lets go of what other processes may be waiting for, if no step is using it."""

    def close(self) -> None:
        self.release()


class Database(Connection):
    """A connection that runs SQL."""

    dialect: ClassVar[str]

    @property
    @abstractmethod
    def schema(self) -> str | None:
        """Where a table with no schema of its own lives."""

    @abstractmethod
    def session(self, control: Control) -> AbstractContextManager["Session"]:
        """A private line to the database, which `control` can interrupt. Its end rolls back what is open."""

    @property
    def cache(self) -> dict[object, Any]:
        """Keeps facts about the database for as long as no other process can change them."""
        return {}

    def table(self, name: str) -> Table:
        return Table.parse(name, self.schema)
