"""An Azure Table filter as a condition in DuckDB's SQL, for a table that stands in for one."""

import re

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Columns, find_column
from sqlpipe.sql import types

_OPERATORS = {"eq": "=", "ne": "<>", "gt": ">", "ge": ">=", "lt": "<", "le": "<="}
_OPERAND = r"(?:datetime|guid|binary|X)?'(?:[^']|'')*'|-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?[LD]?|\w+"
_PIECE = re.compile(
    rf"\s*(?:(?P<word>[()]|(?:and|or|not)\b)"
    rf"|(?P<left>{_OPERAND})(?:\s+(?P<operator>{'|'.join(_OPERATORS)})\s+(?P<right>{_OPERAND}))?)"
)


def condition(text: str, columns: Columns) -> str:
    """A comparison with a property that an entity lacks is false, and never unknown."""
    pieces, position, text = [], 0, text.strip()
    while position < len(text):
        if not (piece := _PIECE.match(text, position)):
            raise SqlpipeError(f"this is not an Azure Table filter, at character {position + 1}: {text}")
        position = piece.end()
        if piece["word"]:
            pieces.append(piece["word"])
            continue
        sides = [_operand(side, columns) for side in (piece["left"], piece["right"] or "true")]
        kinds = [kind for _, kind in sides]
        # A stand-in may keep a time as text, or a key as a number.
        common = next((kind for kind in kinds if types.family(kind) == "time"), "VARCHAR" if "VARCHAR" in kinds else "")
        left, right = (f"TRY_CAST({sql} AS {common})" if common else sql for sql, _ in sides)
        pieces.append(f"coalesce({left} {_OPERATORS[piece['operator'] or 'eq']} {right}, false)")
    return " ".join(pieces)


def _operand(text: str, columns: Columns) -> tuple[str, str]:
    """Its SQL and type."""
    prefix, mark, rest = text.partition("'")
    if prefix in ("binary", "X") and mark:
        return f"from_hex('{rest})", "BLOB"
    if mark:
        kind = {"datetime": types.TIMESTAMPTZ, "guid": "UUID", "": "VARCHAR"}[prefix]
        return f"CAST('{rest} AS {kind})", kind
    if text in ("true", "false") or re.match(r"-?\d", text):
        return text.rstrip("LD"), ""
    column = find_column(columns, text)
    if column and types.family(column.type) == "time":
        return column.sql, types.TIMESTAMPTZ
    return (column.sql, column.type) if column else ("NULL", "")
