"""Functions of text."""

import re
from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.functions.table import Function, row, shortened
from sqlpipe.connections.tsql.meaning import collation, number_text, time_text
from sqlpipe.connections.tsql.meaning.conversions import as_bytes, moment, offset_text
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, integer, text, typed
from sqlpipe.connections.tsql.types import INT, NULL, NVARCHAR, VARCHAR, Type
from sqlpipe.sql.values import string

_CP1252 = bytes(range(128, 160)).decode("cp1252", "replace")


def _part(engine: Engine, sql: str, whole: Value, length: Value) -> Value:
    if isinstance(length.constant, int) and length.constant >= 0:
        return Value(sql, shortened(whole))
    message = "Invalid length parameter passed to the LEFT or SUBSTRING function."
    failure = engine.fail(537, message, f"{length} || {whole}", VARCHAR)
    return Value(f"CASE WHEN {length} < 0 AND {whole} IS NOT NULL THEN {failure} ELSE {sql} END", shortened(whole))


def _substring(engine: Engine, whole: Value, start: Value, length: Value) -> Value:
    if isinstance(start.constant, int) and start.constant > 0:
        return _part(engine, f"substr({whole}, {start}, {length})", whole, length)
    # Positions before the first use up the length.
    kept = f"CASE WHEN {start} + {length} < 1 THEN '' ELSE left({whole}, {start} + {length} - 1) END"
    sql = f"CASE WHEN {start} < 1 THEN {kept} ELSE substr({whole}, {start}, {length}) END"
    return _part(engine, sql, whole, length)


def _charindex(engine: Engine, part: Value, whole: Value, start: Value | None = None) -> Value:
    kind = types.common((part.type, whole.type))
    skipped = f"CASE WHEN {start} < 1 THEN 0 ELSE {start} - 1 END" if start else "0"
    rest = f"substr({whole}, {skipped} + 1)" if start else whole.sql
    found = f"strpos({collation.folded(engine, rest, kind)}, {collation.folded(engine, part.sql, kind)})"
    found = f"CASE {found} WHEN 0 THEN 0 ELSE {found} + {skipped} END" if start else found
    return typed(found if part.constant else f"CASE WHEN {part} = '' THEN 0 ELSE 1 END * {found}", INT, engine)


def _patindex(engine: Engine, like: Value, whole: Value) -> Value:
    kind, written = types.common((like.type, whole.type)), like.known("a PATINDEX pattern")
    regex = collation.pattern(engine, text(written.lstrip("%")), kind)
    subject = collation.folded(engine, whole.sql, kind)
    tail = f"('(?s){'' if written.startswith('%') else '^'}(' || {regex} || '$)')"
    start = f"length({subject}) - coalesce(length({engine('group', subject, tail)}), 0) + 1"
    is_found = engine("matches", subject, tail)
    return typed(f"CASE WHEN {is_found} THEN {start} WHEN {whole} IS NOT NULL THEN 0 END", INT, engine)


def _replace(engine: Engine, whole: Value, old: Value, new: Value) -> Value:
    kind = types.common((whole.type, old.type, new.type)).varying
    is_caseless = isinstance(old.constant, str) and old.constant.lower() == old.constant.upper()
    if is_caseless or collation.heeds_case(kind):
        return Value(f"replace({whole}, {old}, {new})", kind)
    if "_ai" in kind.collation:
        raise refuse("REPLACE under a collation that ignores accents")
    regex = string(collation.escaped(str(old.constant))) if old.constant else collation.escaped_sql(old.sql)
    sql = engine("replace any case", whole, regex, rf"replace({new}, '\', '\\')")
    return Value(sql if old.constant else f"CASE WHEN {old} = '' THEN {whole} ELSE {sql} END", kind)


def _trimmer(name: str) -> Function:
    def build(engine: Engine, whole: Value, characters: Value | None = None) -> Value:
        listed = characters.sql if characters else "' '"
        if characters and not collation.heeds_case(types.common((whole.type, characters.type))):
            listed = f"{engine('lower', listed)} || {engine('upper', listed)}"
        return Value(f"{name}({whole}, {listed})", shortened(whole))

    return Function("text text?", build)


def _translate(engine: Engine, whole: Value, old: Value, new: Value) -> Value:
    message = "The second and third arguments of TRANSLATE must contain an equal number of characters."
    failure = engine.fail(9828, message, f"{old} || {new}", VARCHAR)
    sql = f"translate({whole}, {engine('lower', old)} || {engine('upper', old)}, {new} || {new})"
    if collation.heeds_case(types.common((whole.type, old.type))):
        sql = f"translate({whole}, {old}, {new})"
    return Value(f"CASE WHEN length({old}) <> length({new}) THEN {failure} ELSE {sql} END", whole.type.varying)


def _concat(name: str) -> Function:
    def build(_: Engine, *parts: Value) -> Value:
        listed = [f"coalesce({parts[0]}, '')", *map(str, parts[1:])]
        return Value(f"{name}({', '.join(listed)})", types.common(part.type for part in parts).varying)

    return Function("text text text*", build)


def _quotename(_: Engine, name: Value, mark: Value | None = None) -> Value:
    chosen = mark.known("QUOTENAME's quote") if mark else "["
    pair = next((pair for pair in ("[]", "''", '""', "()", "<>", "{}", "``") if chosen and chosen[0] in pair), None)
    opener, closer = map(string, pair) if pair else ("NULL", "NULL")
    sql = f"{opener} || replace({name}, {closer}, {closer} || {closer}) || {closer}"
    return Value(f"CASE WHEN length({name}) <= 128 THEN {sql} END", Type("nvarchar", 258))


def _datalength(engine: Engine, value: Value) -> Value:
    kind = value.type
    if kind.is_unicode:
        beyond = f"length(regexp_replace({value}, '[^\U00010000-\U0010ffff]', '', 'g'))"
        return typed(f"2 * (length({value}) + {beyond})", INT, engine)
    if kind.is_binary or kind.collation.endswith("utf8"):
        return typed(f"octet_length({as_bytes(engine, value)})", INT, engine)
    if kind.is_text or kind == NULL:
        return typed(f"length({engine.cast(value.sql, VARCHAR)})", INT, engine)
    if kind.name == "decimal" or kind.name.isupper():
        raise refuse(f"DATALENGTH of {kind.name}")
    return typed(f"CASE WHEN {value} IS NOT NULL THEN {kind.bytes} END", INT, engine)


def _format(engine: Engine, value: Value, pattern: Value, culture: Value | None = None) -> Value:
    written = pattern.known("a FORMAT pattern")
    name = culture.known("a FORMAT culture") if culture else "en-US"
    if name.lower() != "en-us":
        written = _in_culture(written, name, value.type.is_time)
    if value.type.name == "time":
        raise refuse("FORMAT of a time", hint="Use CONVERT with style 108 or 114.")
    if value.type.is_time:
        return Value(time_text.written(engine, moment(engine, value), written, offset_text(engine, value)), NVARCHAR)
    if not value.type.is_number:
        raise refuse(f"FORMAT of {value.type.name}")
    result = number_text.formatted(engine, value, written)
    return replace(result, sql=f"translate({result}, ',.', '.,')") if name.lower() == "de-de" else result


def _in_culture(pattern: str, culture: str, is_time: bool) -> str:
    """The pattern for another culture, where no word or symbol of that culture is needed."""
    short_date = {"en-gb": "dd/MM/yyyy", "de-de": "dd.MM.yyyy"}.get(culture.lower())
    plain = r"(?!.*(MMM|ddd))[-.: yMdHhms]{2,}" if is_time else r"[NnFfDd]\d*|[0#,.]+"
    if short_date and is_time and pattern == "d":
        return short_date
    if short_date and (
        re.fullmatch(plain, pattern) or (is_time and culture.lower() == "en-gb" and pattern[1:] and "t" not in pattern)
    ):
        return pattern
    raise refuse(f"the FORMAT pattern '{pattern}' in the culture '{culture}'")


def _parsename(_: Engine, name: Value, place: Value) -> Value:
    part = f"reverse(split_part(reverse({name}), '.', greatest({place}, 1)))"
    is_valid = f"{place} BETWEEN 1 AND 4 AND length({name}) - length(replace({name}, '.', '')) < 4"
    return Value(f"CASE WHEN {is_valid} THEN nullif(trim({part}, '[]'), '') END", Type("nvarchar", 128))


def _string_escape(_: Engine, value: Value, kind: Value) -> Value:
    if kind.known("STRING_ESCAPE's type").lower() != "json":
        raise refuse("STRING_ESCAPE for anything but json")
    quoted = f"CAST(to_json(CAST({value} AS TEXT)) AS TEXT)"
    return Value(rf"replace(substr(left({quoted}, -1), 2), '/', '\/')", NVARCHAR)


def _str(engine: Engine, value: Value, length: Value | None = None, places: Value | None = None) -> Value:
    width, most = int((length or integer(10)).known("STR's length")), int((places or integer(0)).known("STR's places"))
    forms = [f"CAST(CAST({value} AS DECIMAL(38, {scale})) AS TEXT)" for scale in range(min(most, 16), -1, -1)]
    fitting = " ".join(f"WHEN length({form}) <= {width} THEN lpad({form}, {width}, ' ')" for form in forms)
    return Value(f"CASE {fitting} WHEN {value} IS NOT NULL THEN repeat('*', {width}) END", Type("varchar", width))


def _hashbytes(engine: Engine, algorithm: Value, value: Value) -> Value:
    name = {"SHA": "SHA1"}.get(name := algorithm.known("a HASHBYTES algorithm").upper(), name)
    if name not in ("MD5", "SHA1", "SHA2_256", "SHA2_512") or not (value.type.is_text or value.type.is_binary):
        raise refuse(f"HASHBYTES with {name} of {value.type.name}")
    return Value(engine(name, as_bytes(engine, value)), types.VARBINARY)


def _character(kind: Type, highest: int) -> Function:
    def build(_: Engine, code: Value) -> Value:
        sql = f"chr({code})"
        if not kind.is_unicode:
            sql = f"CASE WHEN {code} BETWEEN 128 AND 159 THEN substr('{_CP1252}', {code} - 127, 1) ELSE {sql} END"
        if isinstance(code.constant, int) and 0 < code.constant < 128:
            return replace(text(chr(code.constant)), type=kind)
        return Value(f"CASE WHEN {code} BETWEEN 0 AND {highest} THEN {sql} END", kind)

    return Function("int", build)


def _stretched(signature: str, template: str) -> Function:
    inner = row(signature, template)
    return Function(inner.signature, lambda engine, *v: replace(inner.build(engine, *v), type=v[0].type.varying))


TABLE = {
    "ASCII": row("text", "CASE WHEN ascii({0}) > 255 THEN 63 WHEN {0} <> '' THEN ascii({0}) END", INT),
    "CHAR": _character(Type("char", 1), 255),
    "CHARINDEX": Function("text text int?", _charindex),
    "CONCAT": _concat("concat"),
    "CONCAT_WS": _concat("concat_ws"),
    "DATALENGTH": Function("any", _datalength),
    "FORMAT": Function("any text text?", _format),
    "HASHBYTES": Function("text any", _hashbytes),
    "LEFT": Function("text int", lambda engine, whole, n: _part(engine, f"left({whole}, {n})", whole, n)),
    "LEN": row("text", "length(rtrim({0}, ' '))", INT),
    "LOWER": Function("text", lambda engine, whole: Value(engine("lower", whole), shortened(whole))),
    "LTRIM": _trimmer("ltrim"),
    "NCHAR": _character(Type("nchar", 1), 65535),
    "PARSENAME": Function("text int", _parsename),
    "PATINDEX": Function("text text", _patindex),
    "QUOTENAME": Function("text text?", _quotename),
    "REPLACE": Function("text text text", _replace),
    "REPLICATE": _stretched("text int", "CASE WHEN {1} >= 0 THEN repeat({0}, {1}) END"),
    "REVERSE": row("text", "reverse({0})"),
    "RIGHT": Function("text int", lambda engine, whole, n: _part(engine, f"right({whole}, {n})", whole, n)),
    "RTRIM": _trimmer("rtrim"),
    "SPACE": row("int", "CASE WHEN {0} >= 0 THEN repeat(' ', least({0}, 8000)) END", VARCHAR),
    "STR": Function("float int? int?", _str),
    "STRING_ESCAPE": Function("text text", _string_escape),
    "STUFF": _stretched(
        "text int int text",
        "CASE WHEN {1} BETWEEN 1 AND length({0}) AND {2} >= 0 "
        "THEN left({0}, {1} - 1) || coalesce({3}, '') || substr({0}, {1} + {2}) END",
    ),
    "SUBSTRING": Function("text int int", _substring),
    "TRANSLATE": Function("text text text", _translate),
    "TRIM": _trimmer("trim"),
    "UNICODE": row("text", "CASE WHEN {0} <> '' THEN ascii({0}) END", INT),
    "UPPER": Function("text", lambda engine, whole: Value(engine("upper", whole), shortened(whole))),
}
