"""Where a script's paths lead: into one connection's folder, whose sub-folders are the containers."""

import re
from pathlib import Path

from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.connections import moving
from sqlpipe.connections.files import Files
from sqlpipe.spec.expressions import PathText

URL = re.compile(r"(?:wasbs?|abfss?)://(?:([^@/]+)@([^/.]+)[^/]*)?(/.*)?", re.IGNORECASE | re.DOTALL)
WAREHOUSE = "/hive/warehouse"


class Storage:
    def __init__(self, files: Files, container: str) -> None:
        """`container` is the cluster's own file system, in which a path with no container lies."""
        self.files, self._container = files, container
        self._accounts: dict[str, str] = {}

    def key(self, path: str) -> str:
        """From the connection's folder."""
        container, inner = self._container, path
        if found := URL.fullmatch(path):
            container, account, inner = found[1] or container, (found[2] or "").lower(), found[3] or ""
            if account and self._accounts.setdefault(container, account) != account:
                raise Mistake(f"two storage accounts have the container '{container}', and here they would be one")
        elif not path.startswith("/"):
            hint = "Write wasb://container@account/folder, abfss://container@account/folder or /folder."
            raise Mistake(f"the path '{path}' is not in the script's storage", hint)
        steps = [step for step in f"{container}/{inner}".split("/") if step not in ("", ".")]
        if ".." in steps or not steps:
            raise Mistake(f"the path '{path}' is not inside the folder of connection '{self.files.name}'")
        return "/".join(steps)

    def path(self, key: str) -> Path:
        return self.files.locate(PathText(f"./{key}"))

    def require_replaceable(self, key: str) -> None:
        """An empty variable at the end of a path is all that it takes to name a whole container."""
        if (self._container and "/" not in key) or f"{self.key(WAREHOUSE)}/".startswith(f"{key}/"):
            raise Mistake(f"this would delete all that is in '{key}'", "Name a folder inside it.")


def data_files(folder: Path) -> list[Path]:
    """Hive passes over whatever has a name that starts with _ or a dot."""
    if folder.is_file():
        return [folder]
    found = moving.files_under(folder)
    return [file for file in found if not any(step[0] in "_." for step in file.relative_to(folder).parts)]
