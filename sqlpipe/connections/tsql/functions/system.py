"""Functions that ask about the session and the catalogue. Each is answered before its statement is sent."""

from collections.abc import Callable
from typing import Any, Protocol

from sqlpipe.connections.tsql.errors import Failure
from sqlpipe.connections.tsql.types import BIGINT, INT, NVARCHAR, Type

_NAME = Type("nvarchar", 128)
_IDENTITY = Type("decimal", 38)


class Facts(Protocol):
    rowcount: int
    error_number: int
    last_identity: int | None

    @property
    def identity(self) -> int | None: ...
    @property
    def caught(self) -> Failure | None: ...
    @property
    def procedure(self) -> str | None: ...
    @property
    def transaction_state(self) -> tuple[int, bool]: ...
    @property
    def first_weekday(self) -> int: ...

    def object_id(self, name: str, kind: str = "") -> int | None: ...
    def object_name(self, number: str) -> str | None: ...
    def schema_name(self, number: str) -> str | None: ...
    def schema_id(self, name: str = "dbo") -> int | None: ...
    def column_length(self, table: str, column: str) -> int | None: ...
    def ask(self, sql: str) -> Any: ...


def _of_error(field: str) -> Callable[[Facts], Any]:
    return lambda facts: getattr(facts.caught, field, None)


def _xact_state(facts: Facts) -> int:
    depth, is_doomed = facts.transaction_state
    return -1 if is_doomed else min(depth, 1)


TABLE: dict[str, tuple[Type, Callable[..., str | int | None]]] = {
    "@@DATEFIRST": (INT, lambda facts: facts.first_weekday),
    "@@ERROR": (INT, lambda facts: facts.error_number),
    "@@IDENTITY": (_IDENTITY, lambda facts: facts.last_identity),
    "@@PROCID": (INT, lambda facts: facts.procedure and facts.object_id(facts.procedure)),
    "@@ROWCOUNT": (INT, lambda facts: facts.rowcount),
    "@@TRANCOUNT": (INT, lambda facts: facts.transaction_state[0]),
    "COL_LENGTH": (INT, lambda facts, table, column: facts.column_length(table, column)),
    "DB_NAME": (_NAME, lambda facts: facts.ask("current_database()")),
    "ERROR_LINE": (INT, _of_error("line")),
    "ERROR_MESSAGE": (NVARCHAR, _of_error("original")),
    "ERROR_NUMBER": (INT, _of_error("number")),
    "ERROR_PROCEDURE": (_NAME, _of_error("procedure")),
    "ERROR_SEVERITY": (INT, _of_error("severity")),
    "ERROR_STATE": (INT, _of_error("state")),
    "OBJECT_ID": (INT, lambda facts, name, kind="": facts.object_id(name, kind)),
    "OBJECT_NAME": (_NAME, lambda facts, number: facts.object_name(number)),
    "ROWCOUNT_BIG": (BIGINT, lambda facts: facts.rowcount),
    "SCHEMA_ID": (INT, lambda facts, name="dbo": facts.schema_id(name)),
    "SCHEMA_NAME": (_NAME, lambda facts, number="": facts.schema_name(number) if number else "dbo"),
    "SCOPE_IDENTITY": (_IDENTITY, lambda facts: facts.identity),
    "XACT_STATE": (INT, _xact_state),
}
USER = ("CURRENT_USER", "SESSION_USER", "SYSTEM_USER", "USER", "USER_NAME", "SUSER_NAME", "SUSER_SNAME")
TABLE |= dict.fromkeys((*USER, "ORIGINAL_LOGIN"), (_NAME, lambda facts: facts.ask("current_user")))
