"""What goes wrong in T-SQL: a `Failure`, which CATCH can see, or a `Rejection`, which it cannot."""

import re
import shlex

from sqlpipe.spec.errors import SqlError

_RAISED = re.compile(r"<tsql (\d+)>(.*?)</tsql>", re.DOTALL)
# The words of either engine, SQL Server's number for them, and its own words where scripts test for those.
_ENGINE_ERRORS = (
    (r"(division|modulo) by zero", 8134, "Divide by zero error encountered."),
    (r"more than one row returned", 512, "Subquery returned more than 1 value."),
    (r"duplicate key|contains duplicates", 2627, ""),
    (r"not.null constraint", 515, ""),
    (r"(foreign key|check) constraint", 547, ""),
    (r"overflow|out of range|to DECIMAL", 8115, ""),
    (r"conversion error|invalid input syntax", 245, ""),
    (r"logarithm|square root", 3623, "An invalid floating point operation occurred."),
)


class Rejection(SqlError):
    """T-SQL that is malformed, or whose meaning the stand-in cannot keep."""


class Failure(SqlError):
    """An error that SQL Server would raise too, under this number."""

    def __init__(self, number: int, message: str, severity: int = 16, state: int = 1) -> None:
        super().__init__(message)
        self.number, self.severity, self.state = number, severity, state
        self.original = message
        self.procedure: str | None = None
        self.line: int | None = None


def making_hint(connection: str) -> str:
    """For a table that is missing."""
    command = f'sqlpipe query --connection {shlex.quote(connection)} --dialect tsql "create table ..."'
    return f"Make it with `{command}`, or bind '{connection}' to a database with `scripts` in profiles.yml."


def refuse(what: str, position: int | None = None, hint: str = "") -> Rejection:
    error = Rejection(f"{what} is not supported by the SQL Server stand-in", position=position)
    error.hint = hint
    return error


def from_engine(error: SqlError) -> Failure:
    if raised := _RAISED.search(error.message):
        return Failure(int(raised[1]), raised[2])
    for pattern, number, words in _ENGINE_ERRORS:
        if re.search(pattern, error.message, re.IGNORECASE):
            return Failure(number, words or error.message, 14 if number == 2627 else 16)
    return Failure(50000, error.message)
