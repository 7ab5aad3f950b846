"""Spark's casts: text that cannot be read gives NULL, fractions are cut off, and whole numbers wrap around."""

from collections.abc import Callable
from dataclasses import replace

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions import terms
from sqlpipe.adf.dataflow.expressions.terms import fill, known, let, noted, typed
from sqlpipe.adf.dataflow.expressions.widening import BITS, FLOATS, TIMES, as_decimal, common_type
from sqlpipe.adf.dataflow.scope import UNDECIDED, Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import BINARY, BOOLEAN, DATE, DOUBLE, INTEGER, LONG, STRING, TIMESTAMP, Type

STARTS_WITH_DIGIT = "ascii($0) BETWEEN 48 AND 57"
_TOO_BIG_FOR_FLOAT = 3.4028235677973366e38
_TRIMMED = "trim(replace(replace(replace($0, chr(9), ' '), chr(10), ' '), chr(13), ' '))"
_DAY = r"\d{4}-\d\d?-\d\d?"
_MOMENT = rf"\s*{_DAY}[ T]([01]?\d|2[0-3]):\d\d?(:\d\d?(\.\d*)?)?"


def cast(value: Value, to: Type) -> Value:
    if types.ANY in (value.type, to):
        if to.format and to != types.ANY:
            _convert(Value("NULL", STRING), to)
        return UNDECIDED if value.type == types.ANY else value
    if value.type == to:
        return value
    bare = replace(to, format=())
    if known(value) is None or types.NULL in (value.type, to):
        return terms.null(bare)
    converted = noted(Value(_convert(value, to).sql, bare), reads=terms.reads(value))
    if value.type.name in BITS and to.name in BITS and terms.reach(value) < 1 << BITS[to.name] - 1:
        return noted(converted, known=known(value), reach=terms.reach(value))
    return converted


def unified(*operands: Value) -> list[Value]:
    kind = common_type(*(each.type for each in operands))
    return [cast(each, kind) for each in operands]


def comparable(left: Value, right: Value) -> list[Value]:
    """Text is read as whatever it is compared with, and a boolean counts as a number."""
    kinds = {left.type, right.type}
    if all(kind.name in BITS for kind in kinds):
        return [left, right]
    other = next(iter(kinds - {STRING, types.NULL}), STRING)
    if STRING in kinds and not other.parts:
        return [cast(each, DOUBLE if other.name == "decimal" else other) for each in (left, right)]
    if BOOLEAN in kinds and any(kind.name in types.NUMBERS for kind in kinds):
        return unified(*(cast(each, INTEGER) if each.type == BOOLEAN else each for each in (left, right)))
    return unified(left, right)


def _convert(value: Value, to: Type) -> Value:
    source, target = _family(value.type), _family(to)
    if to.format and (source == "string" or target == "string"):
        from sqlpipe.adf.dataflow.expressions import number_formats, time_formats

        if target in ("integral", "decimal", "float"):
            return number_formats.read(value, replace(to, format=()), *to.format[:2])
        if target in TIMES:
            return cast(time_formats.read(value, to.format[0], "".join(to.format[1:2])), Type(target))
        if source in ("integral", "decimal", "float", *TIMES):
            write = time_formats.write if source in TIMES else number_formats.write
            return write(value, *to.format[:2])
    rule = _RULES.get((source, target))
    if rule is None:
        raise Mistake(f"{value.type} cannot be converted to {to}")
    return fill(rule.replace("TYPE", to.sql), to, value) if isinstance(rule, str) else rule(value, to)


def _family(kind: Type) -> str:
    return "integral" if kind.name in BITS else "float" if kind.name in FLOATS else kind.name


def wrapped(sql: str, to: Type, *, is_huge: bool = False) -> Value:
    """Keeps the low bits of a wider whole number, as Java does. Other engines have no & for 128 bits."""
    half = 1 << BITS[to.name] - 1
    if is_huge:
        return typed(f"(({sql}) % {2 * half} + {3 * half}) % {2 * half} - {half}", to)
    return typed(f"(({sql} + {half}) & {2 * half - 1}) - {half}", to)


def _integral_to_integral(value: Value, to: Type) -> Value:
    if BITS[value.type.name] < BITS[to.name] or terms.reach(value) < 1 << BITS[to.name] - 1:
        return typed(value.sql, to)
    return wrapped(f"({value.sql} & {(1 << BITS[to.name]) - 1})", to)


def _decimal_to_integral(value: Value, to: Type) -> Value:
    whole = f"trunc({value.sql})" if value.type.scale else value.sql
    if 10 ** (value.type.precision - value.type.scale) < 1 << BITS[to.name] - 1:
        return typed(whole, to)
    is_huge = value.type.precision - value.type.scale > 18
    return wrapped(f"CAST({whole} AS {'HUGEINT' if is_huge else 'BIGINT'})", to, is_huge=is_huge)


def _float_to_integral(value: Value, to: Type) -> Value:
    """Java stops at the ends of an integer or long, and narrows from there."""
    wide = LONG if to == LONG else INTEGER
    half = 1 << BITS[wide.name] - 1
    ends = f"WHEN isnan($0) THEN 0 WHEN $0 > 0 THEN {half - 1} WHEN $0 < 0 THEN {-half}"
    whole = f"CASE WHEN abs($0) < {half}e0 THEN CAST(trunc($0) AS BIGINT) {ends} END"
    return cast(fill(f"CAST({whole} AS {wide.sql})", wide, value), to)


def _to_decimal(value: Value, to: Type) -> Value:
    source = as_decimal(value.type)
    fits = source.precision - source.scale + (source.scale > to.scale) <= to.precision - to.scale
    return Value(f"{'CAST' if fits else 'TRY_CAST'}({value.sql} AS {to.sql})", to)


def _to_float(value: Value, to: Type) -> Value:
    if isinstance(number := known(value), int) and to == DOUBLE:
        return terms.literal(float(number))
    if value.type == DOUBLE and not (isinstance(number, float) and abs(number) < _TOO_BIG_FOR_FLOAT):
        # DuckDB fails where Java gives an infinity.
        return fill(f"CAST(CASE WHEN abs($0) < {_TOO_BIG_FOR_FLOAT} THEN $0 ELSE $0 * 1e308 END AS FLOAT)", to, value)
    return typed(value.sql, to)


def _float_to_text(value: Value, to: Type) -> Value:
    """Java writes an exponent outside of a thousandth to ten million."""
    text = "CAST($0 AS VARCHAR)"
    figures = f"trim(replace(split_part({text}, 'e', 1), '.', ''), '-0')"
    digits = f"left({figures}, 1) || '.' || coalesce(nullif(substring({figures}, 2), ''), '0')"
    exponent = (
        f"coalesce(TRY_CAST(split_part({text}, 'e', 2) AS INTEGER),"
        " CASE WHEN abs($0) < 1 THEN -4 ELSE strpos(CAST(abs($0) AS VARCHAR), '.') - 2 END)"
    )
    return fill(
        f"CASE WHEN abs($0) >= 0.001 AND abs($0) < 10000000 OR $0 = 0 THEN {text} WHEN isnan($0) THEN 'NaN'"
        f" WHEN isinf($0) THEN replace({text}, 'inf', 'Infinity')"
        f" ELSE CASE WHEN $0 < 0 THEN '-' ELSE '' END || {digits} || 'E' || CAST({exponent} AS VARCHAR) END",
        to,
        value,
    )


def _decimal_to_text(value: Value, to: Type) -> Value:
    text = typed(value.sql, to)
    # DuckDB leaves out the zero of a type that has no whole digits.
    return Value(f"replace({text.sql}, '.', '0.')", to) if value.type.precision == value.type.scale else text


def _text_to_date(value: Value, to: Type) -> Value:
    """A year of four digits comes first, and may stand alone or with its month. Anything may follow the day."""
    day = "split_part(split_part(trim($0), ' ', 1), 'T', 1)"
    forms = ", ".join(f"TRY_CAST({form} AS DATE)" for form in (day, "trim($0) || '-1'", "trim($0) || '-1-1'"))
    return fill(
        "CASE WHEN $0 LIKE '____-__-__' THEN TRY_CAST($0 AS DATE)"
        f" WHEN strpos(trim($0) || '-', '-') = 5 THEN coalesce({forms}) END",
        to,
        value,
    )


def _text_to_timestamp(value: Value, to: Type) -> Value:
    """The usual form is tried first, since a regular expression costs more than the cast."""
    usual = "CASE WHEN strpos($0, '-') = 5 THEN try_strptime($0, '%Y-%m-%d %H:%M:%S') END"
    forms = ", ".join(f"TRY_CAST(trim($0) || '{rest}' AS TIMESTAMP)" for rest in ("", ":00", "-1", "-1-1"))
    zoned = r"regexp_replace(trim($0), '\s*([+-])', '\1', 'g')"
    return fill(
        rf"coalesce({usual}, CASE WHEN regexp_full_match($0, '{_MOMENT}Z?\s*') THEN TRY_CAST($0 AS TIMESTAMP)"
        rf" WHEN regexp_full_match($0, '{_MOMENT}\s*([+-]\d\d(:?\d\d)?|[A-Z][\w/]+)\s*')"
        f" THEN timezone('UTC', TRY_CAST({zoned} AS TIMESTAMPTZ))"
        f" WHEN strpos(trim($0) || '-', '-') = 5 AND strpos($0, ':') = 0 THEN coalesce({forms}) END)",
        to,
        value,
    )


def _to_binary(value: Value, to: Type) -> Value:
    return Value(f"CAST(CAST({value.sql} AS BIT) AS BLOB)", to)


def _bytes_to_binary(value: Value, to: Type) -> Value:
    if value.type.item.name not in BITS:
        raise Mistake(f"{value.type} cannot be converted to {to}", "An array of bytes can.")
    return fill(
        "unhex(array_to_string(list_transform($0, lambda _b: printf('%02x', CAST(_b AS BIGINT) & 255)), ''))", to, value
    )


def _to_array(value: Value, to: Type) -> Value:
    return terms.each_item(value, lambda item: cast(item, to.item))


def _to_map(value: Value, to: Type) -> Value:
    entries = Value(f"map_entries({value.sql})", types.array(_entry(value.type)))
    return Value(f"map_from_entries({cast(entries, types.array(_entry(to))).sql})", to)


def _entry(kind: Type) -> Type:
    return types.struct({"key": kind.parts[0], "value": kind.item})


def _to_struct(value: Value, to: Type) -> Value:
    names = {name.lower(): name for name in value.type.names}

    def rebuilt(owner: Value) -> Value:
        members = {
            name: cast(terms.member_of(owner, names[name.lower()]), kind) if name.lower() in names else terms.null(kind)
            for name, kind in to.members.items()
        }
        return Value(f"CASE WHEN {owner.sql} IS NOT NULL THEN {terms.struct_of(members).sql} END", to)

    return let(rebuilt, value, uses=len(to.names) + 1)


def _struct_to_map(value: Value, to: Type) -> Value:
    def rebuilt(owner: Value) -> Value:
        keys = terms.literal(owner.type.names, types.array(to.parts[0]))
        items = terms.array_of([cast(terms.member_of(owner, name), to.item) for name in owner.type.names])
        return Value(f"CASE WHEN {owner.sql} IS NOT NULL THEN map({keys.sql}, {items.sql}) END", to)

    return let(rebuilt, value, uses=len(value.type.names) + 1)


def _map_to_struct(value: Value, to: Type) -> Value:
    def rebuilt(owner: Value) -> Value:
        found = {
            name: fill("map_extract_value($0, $1)", owner.type.item, owner, terms.literal(name)) for name in to.names
        }
        members = terms.struct_of({name: cast(found[name], kind) for name, kind in to.members.items()})
        return Value(f"CASE WHEN {owner.sql} IS NOT NULL THEN {members.sql} END", to)

    return let(rebuilt, cast(value, types.map_of(STRING, value.type.item)), uses=len(to.names) + 1)


def _from_json(value: Value, to: Type) -> Value:
    """Members are read as text first, so that each is cast as a column would be."""

    return cast(terms.from_json(f"TRY_CAST({value.sql} AS JSON)", types.of_text(to)), to)


def _through(template: str, middle: Type) -> Callable[[Value, Type], Value]:
    return lambda value, to: cast(fill(template, middle, value), to)


_PLAIN = "CAST($0 AS TYPE)"
_NUMBERS = ("integral", "decimal", "float")
_NESTED = ("array", "map", "struct")
_RULES: dict[tuple[str, str], str | Callable[[Value, Type], Value]] = {
    # DuckDB rounds fractions, and reads 1e3, 0x1F and 1_000, so only what it would write back is left to it.
    ("string", "integral"): (
        "CASE WHEN CAST(TRY_CAST($0 AS TYPE) AS VARCHAR) = $0 THEN TRY_CAST($0 AS TYPE)"
        " WHEN translate($0, 'eE_', '   ') = $0 AND TRY_CAST($0 AS DOUBLE) IS NOT NULL"
        " THEN TRY_CAST(split_part(replace($0, '.', '.0|'), '|', 1) AS TYPE) END"
    ),
    ("string", "decimal"): "CASE WHEN strpos($0, '_') = 0 THEN TRY_CAST($0 AS TYPE) END",
    ("string", "float"): (
        "CASE WHEN strpos($0, '_') = 0 THEN coalesce(TRY_CAST($0 AS TYPE), TRY_CAST(rtrim($0, 'dDfF') AS TYPE)) END"
    ),
    ("string", "boolean"): f"coalesce(TRY_CAST($0 AS BOOLEAN), TRY_CAST({_TRIMMED} AS BOOLEAN))",
    ("string", "date"): _text_to_date,
    ("string", "timestamp"): _text_to_timestamp,
    ("string", "binary"): "encode($0)",
    **{("string", nested): _from_json for nested in _NESTED},
    **{(plain, "string"): _PLAIN for plain in ("integral", "boolean", *TIMES)},
    **{(nested, "string"): "CAST(to_json($0) AS VARCHAR)" for nested in _NESTED},
    ("decimal", "string"): _decimal_to_text,
    ("float", "string"): _float_to_text,
    ("binary", "string"): "decode($0, 'replace')",
    ("integral", "integral"): _integral_to_integral,
    ("decimal", "integral"): _decimal_to_integral,
    ("float", "integral"): _float_to_integral,
    ("integral", "decimal"): _to_decimal,
    ("decimal", "decimal"): _to_decimal,
    # By its shortest spelling, so that 1.005 rounds up.
    ("float", "decimal"): "TRY_CAST(CAST(CAST($0 AS DOUBLE) AS VARCHAR) AS TYPE)",
    **{(number, "float"): _to_float for number in _NUMBERS},
    **{(number, "boolean"): "($0 <> 0)" for number in _NUMBERS},
    **{("boolean", number): _through("CAST($0 AS INTEGER)", INTEGER) for number in _NUMBERS},
    **{(number, "timestamp"): "make_timestamp(TRY_CAST(trunc($0 * 1e6) AS BIGINT))" for number in _NUMBERS},
    ("timestamp", "integral"): _through("CAST(floor(epoch($0)) AS BIGINT)", LONG),
    ("timestamp", "decimal"): _through("epoch($0)", DOUBLE),
    ("timestamp", "float"): _through("epoch($0)", DOUBLE),
    ("timestamp", "boolean"): _through("(epoch_us($0) <> 0)", BOOLEAN),
    ("timestamp", "date"): _PLAIN,
    ("date", "timestamp"): _PLAIN,
    **{("date", other): lambda _, to: terms.null(to) for other in (*_NUMBERS, "boolean")},
    **{(number, "date"): lambda value, _: cast(cast(value, STRING), DATE) for number in _NUMBERS},
    ("integral", "binary"): _to_binary,
    ("float", "binary"): _to_binary,
    ("boolean", "binary"): _through("CAST($0 AS TINYINT)", types.BYTE),
    ("decimal", "binary"): lambda value, _: cast(cast(value, STRING), BINARY),
    ("date", "binary"): _through("CAST($0 - DATE '1970-01-01' AS INTEGER)", INTEGER),
    ("timestamp", "binary"): _through("epoch_us($0)", LONG),
    ("boolean", "timestamp"): _through("make_timestamp(CAST($0 AS BIGINT))", TIMESTAMP),
    ("array", "binary"): _bytes_to_binary,
    ("array", "array"): _to_array,
    ("map", "map"): _to_map,
    ("map", "struct"): _map_to_struct,
    ("struct", "map"): _struct_to_map,
    ("struct", "struct"): _to_struct,
}
