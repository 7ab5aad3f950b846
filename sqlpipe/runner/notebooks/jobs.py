"""What passes between a notebook's process and the one that started it."""

import json
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Job:
    url: str = field(repr=False)
    root: Path
    """The folder in which the notebooks that it calls are found."""
    file: Path
    parameters: dict[str, Any]
    tags: tuple[str, ...] = ()
    """One for each `notebook.run` around it, by which that interrupts its work on the cluster."""

    @staticmethod
    def command(reply: Path) -> list[str]:
        return [sys.executable, "-P", "-u", "-m", "sqlpipe.runner.notebooks.child", str(reply)]

    def outcome(self, reply: Path, status: int) -> tuple[str | None, str]:
        """The exit value, and the failure if there was one."""
        if not reply.exists():
            return None, f"the process of the notebook {self.file.name} ended with status {status}"
        value, failure = json.loads(reply.read_text())
        return value, failure
