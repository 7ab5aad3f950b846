"""What earlier runs left: their history, and checkpoints."""

from typing import TYPE_CHECKING

from sqlpipe.api.base import Base
from sqlpipe.spec.errors import refusing
from sqlpipe.spec.runs import Run

if TYPE_CHECKING:
    from sqlpipe.load.checkpoints import Entry


class Remembering(Base):
    def runs(self, limit: int = 20) -> list[Run]:
        """The latest runs, newest first."""
        with self._masking():
            return self._history.runs(limit=limit)

    def find_run(self, run_id: str) -> Run:
        with refusing():
            return self._history.run(run_id)

    def checkpoints(self, connection: str | None = None) -> list["Entry"]:
        """The checkpoints on one connection, or on all of them and in the project folder."""
        from sqlpipe.load import checkpoints

        with self._call({}, read_only=True) as call, call.reader() as reader:
            named = list(self.target.connections) if self.profiles_file else []
            return checkpoints.listing(reader, [connection] if connection else [*named, ""])

    def set_checkpoint(self, destination: str, value: str | None) -> None:
        """Sets the checkpoint of a model or any other destination. None resets it."""
        from sqlpipe.load import checkpoints
        from sqlpipe.project import endpoints

        with self._call({}) as call, call.reader() as reader, refusing():
            checkpoints.move(reader, endpoints.destination(destination, call.catalog, self._connections), value)
