"""Postgres's types, and casts between them that mean what DuckDB's do."""

from sqlpipe.spec.errors import SqlError
from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle, tree
from sqlpipe.sql.transpile.notations import CLOCK, DAY, FALSE_WORDS, NOT_FINITE, NUMBER, SPACE, TRUE_WORDS, UUID
from sqlpipe.sql.transpile.target import Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE, Untranslatable
from sqlpipe.sql.transpile.typing import FLOATS, MOMENTS
from sqlpipe.sql.values import string

_NAMES = {
    "BOOLEAN": "boolean",
    "TINYINT": "smallint",
    "SMALLINT": "smallint",
    "INTEGER": "integer",
    "BIGINT": "bigint",
    "HUGEINT": "numeric(39,0)",
    "UTINYINT": "smallint",
    "USMALLINT": "integer",
    "UINTEGER": "bigint",
    "UBIGINT": "bigint",
    "FLOAT": "real",
    "DOUBLE": "double precision",
    "VARCHAR": "text",
    "BLOB": "bytea",
    "DATE": "date",
    "TIME": "time",
    "TIMESTAMP": "timestamp",
    types.TIMESTAMPTZ: "timestamptz",
    "INTERVAL": "interval",
    "UUID": "uuid",
    "JSON": "json",
}
_ZONE = r"(Z|[-+][0-9]{2}(:?[0-9]{2})?| UTC)?"


def type_name(hub: str) -> str | None:
    if hub.endswith("[]"):
        inner = None if hub.endswith("[][]") else type_name(hub[:-2])
        return inner and f"{inner}[]"
    return hub.replace("DECIMAL", "numeric") if hub.startswith("DECIMAL") else _NAMES.get(hub)


def plain(sql: str, hub: str) -> Operand:
    """Postgres's own cast."""
    if (name := type_name(hub)) is None:
        raise Untranslatable(f"the type {hub}")
    return Operand(f"CAST({sql} AS {name})", hub)


def text(value: Operand) -> Operand:
    return cast(value, "VARCHAR")


def double(value: Operand) -> Operand:
    return cast(value, "DOUBLE")


def integer(value: Operand) -> Operand:
    return cast(value, "INTEGER")


def half_away(sql: str) -> str:
    """Rounds a double as DuckDB does. Postgres would send a half to the even number."""
    return f"trunc({sql} + sign({sql}) * 0.49999999999999994)"


def exact_value(sql: str, digits: int = 40) -> str:
    """A finite double as a numeric. A cast would keep only 15 digits, and so make 2.67499999999999982 a half."""
    return f"CAST(to_char({sql}, '9.' || repeat('9', {digits}) || 'EEEE') AS numeric)"


def cast(value: Operand, to: str) -> Operand:
    if value.type == to or to == NULL_TYPE:
        return value
    if value.type == NULL_TYPE:
        return plain("NULL", to)
    if isinstance(value.constant, str) and to != "BLOB" and not to.endswith("]"):
        try:
            return plain(string(oracle.as_text(f"CAST({string(value.constant)} AS {to})") or ""), to)
        except SqlError:
            return plain(_from_text(value, to) or value, to)
    if (sql := _convert(value, to)) is None:
        construct = f"a cast from {value.type} to {to}"
        raise tree.refuse(construct, value.node) if value.node else Untranslatable(construct)
    return Operand(sql, to) if to in ("VARCHAR", "BOOLEAN") else plain(sql, to)


def _convert(value: Operand, to: str) -> str | None:
    """SQL that Postgres's own cast then finishes."""
    is_number, to_number = (types.family(kind) == "number" for kind in (value.type, to))
    if to == "VARCHAR":
        return _to_text(value)
    if value.type == "VARCHAR":
        return _from_text(value, to)
    if value.type == "JSON" and not to.endswith("]"):
        return _from_text(_json_scalar(value, to), to)
    if is_number and to == "BOOLEAN":
        return f"{value} <> 0"
    if value.type == "BOOLEAN" and to_number:
        return f"CAST({value} AS integer)"
    if value.type in FLOATS and (room := types.digits(to)):
        return _from_float(value, to, room[1])
    if (is_number and to_number) or (value.type in MOMENTS and to in MOMENTS):
        return value
    if value.type.endswith("[]") and to.endswith("[]"):
        kinds = value.type[:-2], to[:-2]
        is_alike = kinds[0] == NULL_TYPE or (types.digits(kinds[0]) and types.family(kinds[1]) == "number")
        return value if is_alike or (kinds[0] in types.INTEGERS and kinds[1] == "VARCHAR") else None
    return value if value.type == "TIMESTAMP" and to == "TIME" else None


def _json_scalar(value: Operand, to: str) -> Operand:
    """As a number, JSON's true is 1."""
    sql = f"{value} #>> '{{}}'"
    if types.family(to) == "number":
        sql = f"CASE CAST({value} AS text) WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {sql} END"
    return Operand(sql, "VARCHAR")


def _from_float(value: Operand, to: str, scale: int) -> str:
    if to in types.INTEGERS:
        return exact_value(f"round({value})") if to == "HUGEINT" else value
    return f"{exact_value(half_away(f'({double(value)} * 1e{scale})'))} * 1e-{scale}"


def _to_text(value: Operand) -> str | None:
    if value.type == "DOUBLE":
        whole = f"CAST(CAST({value} AS bigint) AS text)"
        return (
            f"CASE WHEN abs({value}) < 1e16 AND {value} = trunc({value}) "
            f"THEN CASE WHEN {value} = 0 THEN CAST({value} AS text) ELSE {whole} END || '.0' "
            f"WHEN abs({value}) BETWEEN 1e15 AND 1e16 - 1.5 THEN CAST(CAST(CAST({value} AS text) AS numeric) AS text) "
            f"ELSE replace(lower(CAST({value} AS text)), 'inity', '') END"
        )
    if value.type.startswith("DECIMAL") and (room := types.digits(value.type)):
        written = f"CAST({plain(value, value.type)} AS text)"
        return written if room[0] else f"replace({written}, '0.', '.')"
    is_alike = value.type in (*types.INTEGERS, *MOMENTS, "BOOLEAN", "TIME", "UUID", "JSON")
    return f"CAST({value} AS text)" if is_alike else None


def _from_text(value: Operand, to: str) -> str | None:
    if types.digits(to):
        return f"CAST({value} AS numeric)"
    if to in MOMENTS:
        # Postgres would guess at 01/02/2024, and round a seventh decimal.
        checked = rf"regexp_replace({value}, '^(?!\s*([0-9]{{4}}[-/ ]|-?infinity))', 'not an ISO date: ')"
        return checked if to == "DATE" else rf"regexp_replace({checked}, '(\.[0-9]{{6}})[0-9]+', '\1')"
    if to == "BOOLEAN":
        return f"CAST({value} AS boolean)"
    return value if to in (*FLOATS, "TIME", "UUID", "JSON") else None


def try_cast(value: Operand, to: str) -> str | None:
    """The cast, or NULL where it would fail."""
    if value.type == "JSON" and to != "VARCHAR":
        value = _json_scalar(value, to)
    if value.type == "VARCHAR" and to != "VARCHAR":
        return _try_text(value, to)
    if types.family(value.type) == "number" and types.digits(to) and not types.holds(to, value.type):
        rounded = Operand(f"round({value})", value.type) if value.type in FLOATS and to in types.INTEGERS else value
        return f"CASE WHEN {_fits(rounded, to)} THEN {cast(value, to)} END"
    return None if (value.type, to) == ("DOUBLE", "FLOAT") else cast(value, to)


def _fits(number: str, to: str) -> str:
    if limits := types.INTEGERS.get(to):
        return f"{number} > {limits.start}.5 AND {number} < {limits.stop - 1}.5".replace("> 0.5", "> -0.5")
    whole, scale = types.digits(to) or (0, 0)
    return f"abs({number}) < {'9' * whole or 0}.{'9' * scale}5"


def _try_text(value: Operand, to: str) -> str | None:
    number = f"CAST(replace({value}, '_', '') AS numeric)"
    if types.digits(to):
        arms = f"WHEN {value} ~ '{NUMBER}' THEN {number}"
        if to in types.INTEGERS:
            hexadecimal, binary = (f"lpad(substr(ltrim({value}), 3), {width}, '0')" for width in (16, 64))
            for shape, bits in (("x[0-9a-f]{1,15}", f"'x' || {hexadecimal}"), ("b[01]{1,63}", binary)):
                arms += f" WHEN {value} ~* '^ *0{shape}$' THEN CAST(CAST({bits} AS bit(64)) AS bigint)"
        return f"CASE WHEN {_fits(f'CASE {arms} END', to)} THEN {plain(f'CASE {arms} END', to)} END"
    if to in FLOATS:
        return f"CASE WHEN {value} ~* '{NUMBER}|{NOT_FINITE}' THEN {plain(f'''replace({value}, '_', '')''', to)} END"
    if to == "BOOLEAN":
        words = TRUE_WORDS, FALSE_WORDS
        return f"CASE WHEN lower({value}) IN ({words[0]}) THEN TRUE WHEN lower({value}) IN ({words[1]}) THEN FALSE END"
    if to in MOMENTS:
        return _try_moment(value, to)
    if to == "TIME":
        return f"CASE WHEN {value} ~ '^ *{CLOCK} *$' THEN CAST({value} AS time) END"
    if to == "UUID":
        return f"CASE WHEN {value} ~* '{UUID}' THEN CAST(replace({value}, '-', '') AS uuid) END"
    return None


def _try_moment(value: Operand, to: str) -> str:
    year, month, day = (f"CAST((regexp_match({value}, '{DAY}'))[{group}] AS integer)" for group in (1, 3, 4))
    date = f"make_date(nullif({year}, 0), {month}, 1) + ({day} - 1)"
    clock = f"regexp_replace({value}, '{DAY}T?', '')"
    moment = (
        date
        if to == "DATE"
        else rf"CAST({date} AS text) || ' ' || regexp_replace({clock}, '(\.[0-9]{{6}})[0-9]+', '\1')"
    )
    return (
        f"CASE WHEN {value} ~ '{DAY}([ T] *{CLOCK}{_ZONE})?{SPACE}$' "
        f"THEN CASE WHEN extract(day FROM {date}) = {day} THEN {plain(moment, to)} END END"
    )
