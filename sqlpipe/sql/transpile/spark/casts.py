"""Casts that mean what DuckDB's do."""

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.sql import types
from sqlpipe.sql.spark_types import backticked
from sqlpipe.sql.transpile import notations, oracle, tree
from sqlpipe.sql.transpile.notations import CLOCK, DAY, NOT_FINITE, NUMBER, SPACE
from sqlpipe.sql.transpile.spark.target import or_failure, plain, quoted, rule, type_name
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE, Untranslatable
from sqlpipe.sql.transpile.typing import FLOATS, MOMENTS
from sqlpipe.sql.values import string

NAN, INFINITY = "CAST('NaN' AS DOUBLE)", "CAST('Infinity' AS DOUBLE)"
_ZONE = r"(Z|[-+][0-9]{2}(?::?[0-9]{2})?| [A-Za-z][\w/+-]*)?"
_MOMENT = rf"{DAY}(?:[ T] *({CLOCK}|24:00:00){_ZONE})?{SPACE}$"
_LONG = 2**63


def text(value: Operand) -> Operand:
    return cast(value, "VARCHAR")


def double(value: Operand) -> Operand:
    return cast(value, "DOUBLE")


def integer(value: Operand) -> Operand:
    return cast(value, "INTEGER")


def half_away(number: str) -> str:
    """Spark's round() alone would lose the sign of a zero."""
    return f"(signum({number}) * round(abs({number})))"


def bytes_of(value: Operand) -> str:
    return value if value.type == "BLOB" else f"CAST({text(value)} AS BINARY)"


@rule(exp.Cast)
def _cast(call: Call, value: Operand) -> str:
    return cast(value, call.type)


@rule(exp.TryCast)
def _try_cast(call: Call, value: Operand) -> str:
    return cast(value, call.type, "TRY_CAST")


def cast(value: Operand, to: str, function: str = "CAST") -> Operand:
    if to in (value.type, NULL_TYPE):
        return value
    if value.type == NULL_TYPE:
        return plain("NULL", to)
    if type_name(to) is None:
        raise Untranslatable(f"the type {to}")
    if (sql := _of_constant(value, to) or _convert(value, to, function)) is None:
        construct = f"a cast from {value.type} to {to}"
        raise tree.refuse(construct, value.node) if value.node else Untranslatable(construct)
    return Operand(sql, to, value.constant if value.type in types.INTEGERS and to in types.INTEGERS else None)


def _of_constant(value: Operand, to: str) -> str | None:
    """DuckDB reads constant text itself."""
    if type(value.constant) is int and to in ("DOUBLE", "BIGINT") and abs(value.constant) < _LONG:
        return f"{float(value.constant)!r}D" if to == "DOUBLE" else f"{value.constant}L"
    if not isinstance(value.constant, str) or oracle.members(to) or to == "INTERVAL":
        return None
    read = f"CAST({string(value.constant)} AS {to})"
    try:
        written = oracle.as_text(f"hex({read})" if to == "BLOB" else read) or ""
    except SqlError:
        return None
    if to in MOMENTS and (written[4:5] != "-" or "BC" in written or "infinity" in written):
        raise Untranslatable(f"the {to} {written}")
    return f"X'{written}'" if to == "BLOB" else plain(quoted(written), to)


def _convert(value: Operand, to: str, function: str) -> str | None:
    is_number, to_number = (types.family(kind) == "number" for kind in (value.type, to))
    if to == "VARCHAR":
        return _to_text(value)
    if value.type == "JSON" and to != "JSON":
        scalar = f"CASE WHEN {value} <> 'null' THEN get_json_object({value}, '$') END"
        if to_number:
            scalar = f"CASE {value} WHEN 'true' THEN '1' WHEN 'false' THEN '0' ELSE {scalar} END"
        value = Operand(scalar, "VARCHAR")
    if value.type == "VARCHAR":
        sql = _from_text(value, to)
        return or_failure(sql, value, f"could not convert to {to}") if sql and function == "CAST" else sql
    if is_number and to == "BOOLEAN":
        return f"{value} <> 0"
    if is_number and to_number:
        return _in_range(value, _of_number(value, to, function), to, function)
    if (value.type == "BOOLEAN" and to_number) or (value.type in MOMENTS and to in MOMENTS):
        return plain(value, to, function)
    return _nested(value, to, function)


def _of_number(value: Operand, to: str, function: str) -> str:
    room, own = types.digits(to), types.digits(value.type)
    if not room or (own and not (own[1] and to in types.INTEGERS)):
        return plain(value, to, function)
    if own:
        return plain(f"round({value})", to, function)
    whole = f"rint({value})" if to in types.INTEGERS else f"round({double(value)} * 1e{room[1]}D)"
    units = str(plain(whole, "BIGINT", function))
    if 0 < room[1] < 18 and sum(room) <= 18:
        return plain(f"{units} * {10 ** -room[1]:.{room[1]}f}BD", to, function)
    if sum(room) > 18 and to != "BIGINT":
        # Spark's cast goes by the shortest spelling, and this by the bits.
        high = plain(plain(f"({whole} - {whole} % {_LONG}D) / {_LONG}D", "BIGINT", function), "DECIMAL(19,0)")
        units = f"{high} * {_LONG}BD + {plain(f'{whole} % {_LONG}D', 'BIGINT', function)}"
    return plain(f"concat({units}, 'e-{room[1]}')" if room[1] else units, to, function)


def _in_range(value: Operand, sql: str, to: str, function: str) -> str:
    """Spark has no unsigned types, and makes a float that is too large infinite."""
    if to.startswith("U") and not types.holds(to, value.type):
        is_fit = f"{sql} BETWEEN 0 AND {types.INTEGERS[to].stop - 1}"
    elif (value.type, to) == ("DOUBLE", "FLOAT"):
        is_fit = f"abs({sql}) < {INFINITY} OR abs({value}) >= {INFINITY}"
    else:
        return sql
    fitting = f"CASE WHEN {is_fit} THEN {sql} END"
    return or_failure(fitting, f"CAST({value} AS STRING)", f"out of range for {to}") if function == "CAST" else fitting


def _nested(value: Operand, to: str, function: str) -> str | None:
    old, new = oracle.members(value.type), oracle.members(to)

    def part(sql: str, name: str, new_name: str = "") -> Operand:
        return cast(Operand(sql, old[name]), new[new_name or name], function)

    if value.type.endswith("[]") and to.endswith("[]"):
        item = part("_item", "child")
        return plain(value, to) if item == plain("_item", item.type) else f"transform({value}, _item -> {item})"
    if value.type.endswith("]") or to.endswith("]") or not old or not new or value.type[0] != to[0]:
        return None
    if to.startswith("MAP"):
        keys = f"transform(map_keys({value}), _item -> {part('_item', 'key')})"
        return f"map_from_arrays({keys}, transform(map_values({value}), _item -> {part('_item', 'value')}))"
    spelled = {name.lower(): name for name in old}
    fields = (
        part(member(value, own), own, name) if (own := spelled.get(name.lower())) else plain("NULL", kind)
        for name, kind in new.items()
    )
    return f"CASE WHEN {value} IS NOT NULL THEN {struct(dict(zip(new, fields, strict=True)))} END"


def member(owner: str, name: str) -> str:
    return f"{owner}.{backticked(name)}"


def struct(members: dict[str, Operand]) -> str:
    return f"named_struct({', '.join(f'{quoted(name)}, {value}' for name, value in members.items())})"


def _to_text(value: Operand) -> str | None:
    written = f"CAST({value} AS STRING)"
    if value.type == "DOUBLE":
        return _double_to_text(written)
    if room := types.digits(value.type):
        return written if room[0] else f"replace({written}, '0.', '.')"
    if value.type == types.TIMESTAMPTZ:
        return f"{written} || '+00'"
    return written if value.type in (*MOMENTS, "BOOLEAN", "UUID", "JSON") else None


def without_exponent(written: str, places: int) -> str:
    return rf"regexp_replace(CAST(CAST({written} AS DECIMAL(38,{places})) AS STRING), '(?<=\\d)0+$', '')"


def _double_to_text(written: str) -> str:
    """Java has an exponent outside of 1e-3 to 1e7, and DuckDB outside of 1e-4 to 1e16."""
    fixed = without_exponent(written, 21)
    signed = rf"regexp_replace(replace(replace({written}, '.0E', 'E'), 'E-', 'e-'), 'e-(\\d)$', 'e-0$1')"
    return (
        f"CASE WHEN {written} NOT LIKE '%E%' THEN replace(lower({written}), 'inity', '') "
        f"WHEN {written} RLIKE 'E(-4|[7-9]|1[0-5])$' THEN {fixed} ELSE replace({signed}, 'E', 'e+') END"
    )


def _from_text(value: Operand, to: str) -> str | None:
    """NULL where DuckDB would fail."""
    if types.family(to) == "number":
        return _number_from_text(value, to)
    if to == "BOOLEAN":
        word = f"WHEN lower({value}) IN"
        return f"CASE {word} ({notations.TRUE_WORDS}) THEN TRUE {word} ({notations.FALSE_WORDS}) THEN FALSE END"
    if to in MOMENTS:
        return _moment_from_text(value, to)
    if to == "UUID":
        digits = f"lower(translate({value}, '{{}}-', ''))"
        grouped = f"regexp_replace({digits}, '(.{{8}})(.{{4}})(.{{4}})(.{{4}})(.*)', '$1-$2-$3-$4-$5')"
        return f"CASE WHEN {value} RLIKE {quoted(f'(?i){notations.UUID}')} THEN {grouped} END"
    if to == "JSON":
        return f"CASE WHEN get_json_object('[' || {value} || ']', '$') <> '[]' THEN {value} END"
    return None


def _number_from_text(value: Operand, to: str) -> str:
    digits = f"replace({value}, '_', '')"
    if to in FLOATS:
        return (
            f"CASE WHEN {value} RLIKE {quoted(f'(?i){NUMBER}|{NOT_FINITE}')} THEN {plain(digits, to, 'TRY_CAST')} END"
        )
    exact = "HUGEINT" if to in types.INTEGERS else to
    arms = f"WHEN {value} RLIKE {quoted(NUMBER)} THEN {plain(digits, exact, 'TRY_CAST')}"
    if to in types.INTEGERS:
        for shape, base in (("x[0-9a-f]{1,16}", 16), ("b[01]{1,64}", 2)):
            number = plain(f"conv(substring(ltrim({value}), 3), {base}, 10)", exact)
            arms += f" WHEN {value} RLIKE '(?i)^ *0{shape}$' THEN {number}"
    return cast(Operand(f"CASE {arms} END", exact), to, "TRY_CAST")


def _moment_from_text(value: Operand, to: str) -> str:
    """Spark would read a year alone, and ignore whatever follows a date."""

    def parts(form: str) -> str:
        return f"regexp_replace({value}, {quoted(_MOMENT)}, '{form}')"

    day = f"lpad({parts('$1')}, greatest(length({parts('$1')}), 4), '0') || {parts('-$3-$4')}"
    moment = plain(day, to, "TRY_CAST")
    if to != "DATE":
        clock = parts(" $5$9" if to == types.TIMESTAMPTZ else " $5")
        midnight = plain(f"{day} || replace({clock}, ' 24:', ' 00:')", to, "TRY_CAST")
        moment = Operand(
            f"CASE WHEN {clock} LIKE ' 24:%' THEN {midnight} + INTERVAL 1 DAY "
            f"ELSE {plain(f'{day} || {clock}', to, 'TRY_CAST')} END",
            to,
        )
    usual = r"^\\d{4}-\\d\\d-\\d\\d( [01]\\d:[0-5]\\d:[0-5]\\d)?$"
    return (
        f"CASE WHEN {value} RLIKE '{usual}' THEN {plain(value, to, 'TRY_CAST')} "
        f"WHEN {value} RLIKE {quoted(_MOMENT)} THEN {moment} END"
    )
