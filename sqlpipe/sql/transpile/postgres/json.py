"""JSON on Postgres."""

from sqlpipe.sql.transpile import notations
from sqlpipe.sql.transpile.postgres.casts import cast
from sqlpipe.sql.transpile.postgres.target import rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.values import string


@rule("json_extract", "json_extract_string")
def json_extract(call: Call, document: Operand, path: Operand) -> str:
    found = f"({' -> '.join([cast(document, 'JSON'), *_steps(call, path)])})"
    return found if call.name == "json_extract" else f"{found} #>> '{{}}'"


@rule("json_array_length")
def json_array_length(call: Call, document: Operand, path: Operand | None = None) -> str:
    found = f"CAST({' -> '.join([cast(document, 'JSON'), *(_steps(call, path) if path else ())])} AS json)"
    return f"CASE WHEN json_typeof({found}) <> 'array' THEN 0 ELSE CAST(json_array_length({found}) AS bigint) END"


def _steps(call: Call, path: Operand) -> list[str]:
    return [string(step) if isinstance(step, str) else f"({step})" for step in notations.json_steps(call, path)]
