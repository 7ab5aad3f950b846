"""Files that are written out of sight, and get their own names together. No record is kept beside them."""

import os
import tempfile
from contextlib import ExitStack
from functools import cached_property
from pathlib import Path

from sqlpipe.connections import moving
from sqlpipe.connections.stores import threads
from sqlpipe.connections.stores.paths import DRAFT_PREFIX, RemotePath
from sqlpipe.spec.errors import SqlpipeError


class Drafts(ExitStack):
    """Those that were not published go when its `with` block ends."""

    def __init__(self) -> None:
        super().__init__()
        self.files: dict[Path, Path] = {}
        """By the file that each will become."""

    @cached_property
    def _folder(self) -> Path:
        return Path(self.enter_context(tempfile.TemporaryDirectory(prefix="sqlpipe-")))

    def of(self, file: Path) -> Path:
        """A place on this machine to write the file in."""
        if file in self.files:
            raise SqlpipeError(f"{file} would be written twice")
        if isinstance(file, RemotePath):
            return self.files.setdefault(file, self._folder / str(len(self.files)))
        if file.is_dir():
            raise SqlpipeError(f"{file} is a folder")
        if blocking := next(filter(Path.is_file, file.parents), None):
            raise SqlpipeError(f"{blocking} is a file, so it cannot be the folder of {file.name}")
        file.parent.mkdir(parents=True, exist_ok=True)
        self.files[file] = draft = _beside(file)
        self.callback(draft.unlink, missing_ok=True)
        return draft

    def publish(self) -> int:
        """Gives how many bytes they hold. They are all in one store, or all on this machine."""
        size = sum(draft.stat().st_size for draft in self.files.values())
        if not isinstance(first := next(iter(self.files), None), RemotePath):
            moving.each(moving.sync, self.files.values())
            for file, draft in self.files.items():
                draft.replace(file)
        elif len(self.files) == 1:
            first.store.upload(first.key, self.files[first])
        else:
            hidden = {_beside(file): file for file in self.files}
            try:
                moving.upload({self.files[file]: draft for draft, file in hidden.items()})
                moving.move(hidden)
            except BaseException:
                with threads.tidying():
                    moving.remove(hidden)
                raise
        return size


def _beside(file: Path) -> Path:
    return file.with_name(f"{DRAFT_PREFIX}{os.urandom(8).hex()}")
