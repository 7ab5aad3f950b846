"""A Delta table in a store. deltalake works on a copy of its log, and a commit counts once its file is uploaded."""

import json
from pathlib import Path

from sqlpipe.connections import moving
from sqlpipe.connections.formats import DELTA_LOG
from sqlpipe.connections.stores.lease import Note
from sqlpipe.connections.stores.paths import RemotePath

_LAST_CHECKPOINT = "_last_checkpoint"


class LogCopy:
    def __init__(self, root: RemotePath, here: Path) -> None:
        self.root, self.here = root, here
        self.listed = {file: file for file in moving.files_under(root)}
        log = [file for file in self.listed if file.is_relative_to(root / DELTA_LOG)]
        # What a checkpoint sums up is not needed.
        last = next((file for file in log if file.name == _LAST_CHECKPOINT), None)
        first = f"{json.loads(last.read_bytes())['version']:020}" if last else ""
        here.mkdir()
        self.fetch([file for file in log if file.name >= first or file.parent.name != DELTA_LOG])
        self._known = set(self._log())

    def fetch(self, files: list[Path]) -> None:
        moving.fetch({file: self.here / file.relative_to(self.root) for file in files})

    def _log(self) -> list[Path]:
        return moving.files_under(self.here / DELTA_LOG, is_deep=False)

    def push(self) -> bool:
        """Uploads the data files and commits that were made here. False if another's commit came first."""
        made = [file for file in moving.files_under(self.here) if file not in self._known]
        places = {file: self.root / file.relative_to(self.here) for file in made}
        moving.upload({file: place for file, place in places.items() if file.parent.name != DELTA_LOG})
        commits = [file for file in made if file.parent.name == DELTA_LOG and file.suffix == ".json"]
        if not all(Note(places[file]).write(file.read_bytes()) for file in commits):
            return False
        if checkpoints := [file for file in made if ".checkpoint." in file.name]:
            for file in (*checkpoints, self.here / DELTA_LOG / _LAST_CHECKPOINT):
                moving.upload({file: self.root / DELTA_LOG / file.name})
        return True
