"""sqlpipe: an embedded, SQL-centric ETL framework."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from sqlpipe.api import Project
    from sqlpipe.spec.errors import Refused, SqlpipeError
    from sqlpipe.spec.runs import Run, Status

__all__ = ["Project", "Refused", "Run", "SqlpipeError", "Status"]
__version__ = "0.1.0"

_HOMES = {
    "Project": "api",
    "Refused": "spec.errors",
    "SqlpipeError": "spec.errors",
    "Run": "spec.runs",
    "Status": "spec.runs",
}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `sqlpipe --help` loads no engine.
    if name not in _HOMES:
        raise AttributeError(f"module 'sqlpipe' has no attribute {name!r}")
    return getattr(import_module(f"sqlpipe.{_HOMES[name]}"), name)
