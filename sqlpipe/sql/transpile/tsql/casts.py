"""Casts with DuckDB's meaning. T-SQL's own would truncate numbers, and take '' for 0 or for the year 1900."""

from sqlglot import exp

from sqlpipe.sql import types
from sqlpipe.sql.transpile import oracle
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE
from sqlpipe.sql.transpile.tsql.exact import collated
from sqlpipe.sql.transpile.tsql.target import TEXT, cast, failure, rule, type_name
from sqlpipe.sql.types import TIMESTAMPTZ
from sqlpipe.sql.values import string

_BLANKS = "N' ' + NCHAR(9) + NCHAR(10) + NCHAR(13)"
_TRUE, _FALSE = "'t', 'true', 'y', 'yes', '1'", "'f', 'false', 'n', 'no', '0'"


@rule(exp.Cast, exp.TryCast)
def _cast(call: Call, value: Operand) -> str:
    return converted(call, value, call.type, tries=isinstance(call.node, exp.TryCast))


def converted(call: Call, value: Operand, hub: str, *, tries: bool = False) -> str:
    source, attempt = value.type, "TRY_" * tries
    if source == hub:
        return value
    if type_name(hub) is None or type_name(source) is None:
        raise call.refuse(f"from {source} to {hub}")
    if source == NULL_TYPE:
        return cast(call, value, hub)
    if isinstance(value.constant, str) and hub != "BLOB":
        return _constant(call, value.constant, hub, attempt)
    if hub == "VARCHAR":
        return _to_text(call, value)
    if source == "VARCHAR" and hub not in ("BLOB", "TINYINT"):
        return _from_text(call, value, hub, attempt)
    families = {"number" if kind == "BOOLEAN" else types.family(kind) for kind in (source, hub)}
    if families == {"number"} and not (tries and hub in ("TINYINT", "USMALLINT", "UINTEGER", "UBIGINT")):
        return attempt + cast(call, _between_numbers(value, hub), hub)
    if families == {"time"} or (types.family(source) == "time" and hub == "TIME"):
        return cast(call, in_utc(value), hub)
    raise call.refuse(f"from {source} to {hub}")


def in_utc(moment: Operand) -> str:
    return f"CAST(SWITCHOFFSET({moment}, '+00:00') AS datetime2(6))" if moment.type == TIMESTAMPTZ else moment


def rounded(number: Operand, places: int, *, truncates: bool = False) -> str:
    """Halves go away from zero. A float is scaled first, as DuckDB does when it casts or truncates one."""
    how = ", 1" * truncates
    if digits := types.digits(number.type):
        # 9.99 rounds to a number that its own type cannot hold.
        roomy = f"decimal({min(sum(digits) + 1, types.MAX_DIGITS)},{digits[1]})"
        return f"ROUND(CAST({number} AS {roomy}), {places}{how})"
    if not places:
        return f"ROUND({number}, 0{how})"
    up, down = ("*", "/") if places > 0 else ("/", "*")
    return f"ROUND({number} {up} 1e{abs(places)}, 0{how}) {down} 1e{abs(places)}"


def _between_numbers(number: Operand, hub: str) -> str:
    own, wanted = (0, 0) if number.type == "BOOLEAN" else types.digits(number.type), types.digits(hub)
    if not wanted or (own and (own[1] == 0 or hub not in types.INTEGERS)):
        return number
    if own or hub not in types.INTEGERS:
        return rounded(number, wanted[1])
    # A float goes to the nearest even integer.
    is_half = f"ABS({number} - ROUND({number}, 0, 1)) = 0.5"
    return f"CASE WHEN {is_half} THEN 2 * ROUND({number} / 2, 0) ELSE ROUND({number}, 0) END"


def _constant(call: Call, text: str, hub: str, attempt: str) -> str:
    """DuckDB reads it, and T-SQL gets it in a form that every language setting reads alike."""
    plain = oracle.as_text(f"{attempt}CAST({string(text)} AS {hub})")
    if plain is None:
        return cast(call, "NULL", hub)
    if any(word in plain for word in ("inf", "nan", "BC")):
        raise call.refuse(f"to the value {plain}")
    plain = {"true": "1", "false": "0"}.get(plain, plain) + ":00" * (hub == TIMESTAMPTZ)
    return cast(call, f"'{plain}'", hub)


def _to_text(call: Call, value: Operand) -> str:
    digits = types.digits(value.type)
    if digits and digits[0]:
        return f"CAST({value} AS {TEXT})"
    match value.type:
        case "BOOLEAN":
            return f"CASE {value} WHEN 1 THEN N'true' WHEN 0 THEN N'false' END"
        case "UUID":
            return f"LOWER(CAST({value} AS nvarchar(36)))"
        case "DATE":
            return f"CONVERT(nvarchar(10), {value}, 23)"
        case kind if kind in ("TIME", "TIMESTAMP", TIMESTAMPTZ):
            full = (
                f"CONVERT(nvarchar(26), CAST({in_utc(value)} AS {'time' if kind == 'TIME' else 'datetime2'}(6)), 121)"
            )
            return f"RTRIM(RTRIM({full}, N'0'), N'.')" + " + N'+00'" * (kind == TIMESTAMPTZ)
    raise call.refuse(f"from {value.type} to text")


def _from_text(call: Call, value: Operand, hub: str, attempt: str) -> str:
    text = f"TRIM({_BLANKS} FROM CAST({value} AS nvarchar(4000)))"
    if types.digits(hub) and not attempt:
        return cast(call, _whole_if_need_be(f"CAST({text} AS {_roomy(hub)})", hub), hub)
    shape, result = _reading(call, value, text, hub, attempt)
    is_error = _only_duckdb_reads(text, hub) if attempt else f"{value} IS NOT NULL"
    error = failure(call, f"SQL Server cannot read this as a {hub}", value, hub)
    return f"CASE WHEN {shape} THEN {result}{f' WHEN {is_error} THEN {error}' if is_error else ''} END"


def _reading(call: Call, value: Operand, text: str, hub: str, attempt: str) -> tuple[str, str]:
    """The shape that the text must have, since T-SQL would take more, and its value."""
    if hub == "BOOLEAN":
        word = f"LOWER({collated(value)})"
        return (
            f"{word} IN ({_TRUE}, {_FALSE}) AND {word} NOT LIKE N'% '",
            f"CAST(IIF({word} IN ({_TRUE}), 1, 0) AS bit)",
        )
    if types.family(hub) == "number":
        shape = f"{text} LIKE N'%[0-9]%' AND {text} NOT LIKE N'%[^-+.0-9eE]%'"
        if types.digits(hub):
            # Only a float may be written with an exponent, and only a decimal keeps every digit.
            ways = f"TRY_CAST({text} AS {_roomy(hub)}), TRY_CAST(TRY_CAST({text} AS float) AS {_roomy(hub)})"
            text = _whole_if_need_be(f"COALESCE({ways})", hub)
    elif types.family(hub) == "time":
        shape = f"{text} LIKE N'[0-9][0-9][0-9][0-9][-/][0-9]%[-/][0-9]%'"
    else:
        shape = f"LEN({text}) = 36" if hub == "UUID" else f"{text} LIKE N'[0-9]%:[0-9]%[0-9]'"
    return shape, attempt + cast(call, text, hub)


def _only_duckdb_reads(text: str, hub: str) -> str:
    """The condition for text such as 1_000, 0xFF, nan and 24-01-31, which TRY_CAST must not pass off as NULL."""
    if types.family(hub) == "time":
        return f"{text} LIKE N'[0-9][0-9][-/][0-9]%[-/][0-9][0-9]' AND LEN({text}) < 9"
    if types.family(hub) != "number":
        return ""
    grouped = f"{text} LIKE N'%[0-9][_][0-9]%' AND {text} NOT LIKE N'%[^-+.0-9_]%'"
    if hub in types.INTEGERS:
        return f"{grouped} OR LOWER({text}) LIKE N'0[xb][0-9a-f]%'"
    return (
        grouped if types.digits(hub) else f"{grouped} OR LOWER(LTRIM({text}, N'+-')) IN (N'nan', N'inf', N'infinity')"
    )


def _roomy(hub: str) -> str:
    whole, places = types.digits(hub) or (0, 0)
    return f"decimal(38,{18 if hub in types.INTEGERS and whole <= 20 else places})"


def _whole_if_need_be(number: str, hub: str) -> str:
    return f"ROUND({number}, 0)" if hub in types.INTEGERS else number
