"""Times as text and text as times: CONVERT's styles, and FORMAT's .NET patterns."""

import datetime as dt
import re
from collections.abc import Callable
from contextlib import suppress

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.meaning.engines import Engine
from sqlpipe.connections.tsql.meaning.values import Value, once, typed
from sqlpipe.connections.tsql.types import DATETIME2, VARCHAR, Type
from sqlpipe.sql.values import string

# Beside .NET's letters: _d and _h are padded with a space, and * is the fraction that the type has.
_STYLES = {
    0: ("MMM _d yyyy", " ", "_h:mmtt"),
    1: ("MM/dd/yyyy", "", ""),
    2: ("yyyy.MM.dd", "", ""),
    3: ("dd/MM/yyyy", "", ""),
    4: ("dd.MM.yyyy", "", ""),
    5: ("dd-MM-yyyy", "", ""),
    6: ("dd MMM yyyy", "", ""),
    7: ("MMM dd, yyyy", "", ""),
    8: ("", "", "HH:mm:ss"),
    9: ("MMM _d yyyy", " ", "_h:mm:ss*tt"),
    10: ("MM-dd-yyyy", "", ""),
    11: ("yyyy/MM/dd", "", ""),
    12: ("yyyyMMdd", "", ""),
    13: ("dd MMM yyyy", " ", "HH:mm:ss*"),
    14: ("", "", "HH:mm:ss*"),
    20: ("yyyy-MM-dd", " ", "HH:mm:ss"),
    21: ("yyyy-MM-dd", " ", "HH:mm:ss*"),
    22: ("MM/dd/yy", " ", "_h:mm:ss tt"),
    23: ("yyyy-MM-dd", "", ""),
    24: ("", "", "HH:mm:ss"),
    25: ("yyyy-MM-dd", " ", "HH:mm:ss*"),
    26: ("yyyy-MM-dd", "'T'", "HH:mm:ss*"),
    27: ("yyyy-MM-dd", "'T'", "HH:mm:ss*"),
}
_TWO_DIGIT_YEARS = (1, 2, 3, 4, 5, 6, 7, 10, 11, 12)
_STANDARD = {
    "d": "M/d/yyyy",
    "D": "dddd, MMMM d, yyyy",
    "f": "dddd, MMMM d, yyyy h:mm tt",
    "F": "dddd, MMMM d, yyyy h:mm:ss tt",
    "g": "M/d/yyyy h:mm tt",
    "G": "M/d/yyyy h:mm:ss tt",
    "t": "h:mm tt",
    "T": "h:mm:ss tt",
    "s": "yyyy-MM-dd'T'HH:mm:ss",
    "u": "yyyy-MM-dd HH:mm:ss'Z'",
    **dict.fromkeys("oO", "yyyy-MM-dd'T'HH:mm:ss.fffffffK"),
    **dict.fromkeys("mM", "MMMM d"),
    **dict.fromkeys("yY", "MMMM yyyy"),
}
_FIELDS = {
    "yyyy": ("%Y", "YYYY"),
    "yyy": ("%Y", "YYYY"),
    "yy": ("%y", "YY"),
    "MMMM": ("%B", "FMMonth"),
    "MMM": ("%b", "Mon"),
    "MM": ("%m", "MM"),
    "M": ("%-m", "FMMM"),
    "dddd": ("%A", "FMDay"),
    "ddd": ("%a", "Dy"),
    "dd": ("%d", "DD"),
    "d": ("%-d", "FMDD"),
    "HH": ("%H", "HH24"),
    "H": ("%-H", "FMHH24"),
    "hh": ("%I", "HH12"),
    "h": ("%-I", "FMHH12"),
    "mm": ("%M", "MI"),
    "m": ("%-M", "FMMI"),
    "ss": ("%S", "SS"),
    "s": ("%-S", "FMSS"),
    "tt": ("%p", "AM"),
    "fff": ("%g", "MS"),
    "ffffff": ("%f", "US"),
}
_TOKEN = r"""'[^']*'|"[^"]*"|\\.|y+|M+|d+|H+|h+|m+|s+|t+|f+|F+|z+|g+|."""
_MONTHS = "jan feb mar apr may jun jul aug sep oct nov dec"
_MONTH = f"({_MONTHS.replace(' ', '|')})(?:uary|ruary|ch|il|e|y|ust|tember|ober|ember)?"
_ISO = r"^\d{4}-\d\d-\d\d([ T][01]\d:[0-5]\d(:[0-5]\d(\.\d{1,6})?)?)?$"
_OFFSET = r" ?(z|[+-]\d\d?:\d\d)$"


def written(engine: Engine, moment: str, pattern: str, offset: str = "", *, padding: bool = False) -> str:
    """A TIMESTAMP in a .NET pattern. `offset` is the SQL for a datetimeoffset's `+hh:mm`."""
    pieces: list[str] = []
    run = ""

    def field(*spellings: str) -> str:
        return engine("time text", moment, string(spellings[not engine.is_duckdb]))

    for token in re.findall(("_[dh]|" if padding else "") + _TOKEN, _STANDARD.get(pattern, pattern), re.DOTALL):
        if token in _FIELDS:
            run += _FIELDS[token][0] if engine.is_duckdb else f'{_FIELDS[token][1]}""'
            continue
        if token in ("_d", "_h"):
            apart = f"lpad({field(*_FIELDS[token[1]])}, 2, ' ')"
        elif token[0] == "f":
            apart = f"rpad({field('%f', 'US')}, {len(token)}, '0')"
        elif token in ("zzz", "K"):
            apart = offset or ("'+00:00'" if token == "zzz" else "''")
        elif token[0] in "yMdHhmstFzg" or (len(pattern) == 1 and pattern not in _STANDARD):
            raise refuse(f"'{token}' in a FORMAT pattern")
        else:
            plain = token[1:-1] if token[0] in "'\"" else token[1:] if token[0] == "\\" else token.strip("%")
            run += plain.replace("%", "%%") if engine.is_duckdb else '"' + re.sub(r'(["\\])', r"\\\1", plain) + '"'
            continue
        pieces += [field(run, run), apart] if run else [apart]
        run = ""
    return f"({' || '.join([*pieces, field(run, run)] if run else pieces)})"


def styled(engine: Engine, moment: str, kind: Type, style: int | None, offset: str) -> str:
    is_old = kind.name in ("datetime", "smalldatetime")
    style = (0 if is_old else 121) if style is None else style
    day, between, clock = _style(style)
    day = day.replace("yyyy", "yy") if style in _TWO_DIGIT_YEARS else day
    mark, is_iso = ":" if is_old and style % 100 in (9, 13, 14) else ".", style in (126, 127)
    digits = 3 if is_old else kind.scale
    clock = clock.replace("*", mark + "f" * digits if digits else "")
    parts = {"date": [day or clock], "time": [clock or day]}.get(kind.name, [day, clock])
    pattern = between.join(filter(None, parts))
    if offset and clock:
        pattern += "'Z'" if style == 127 else "K" if is_iso else " K"
    sql = written(engine, moment, pattern, offset, padding=True)
    if kind.name == "time" and clock.startswith("_"):
        return f"ltrim({sql})"
    return rf"regexp_replace({sql}, '\.0+($|[Z+-])', '\1')" if is_iso else sql


def _style(style: int) -> tuple[str, str, str]:
    if style % 100 not in _STYLES or not 0 <= style <= 127 or style in (26, 27, 122, 123, 124, 125):
        raise refuse(f"CONVERT style {style}")
    return _STYLES[style % 100]


def constant(text: str, style: int | None, to: Type) -> str | None:
    """The TIMESTAMP of a literal in the commonest forms, so that the engine can prune by it."""
    is_plain = re.fullmatch(r"\d{8}|" + _ISO.replace("[01]", "[012]"), text) and not _is_day_first(style)
    if to.name.endswith("datetime") and (text < "1900" or len(text.partition(".")[2]) > 3):
        return None
    with suppress(ValueError):
        return f"TIMESTAMP '{dt.datetime.fromisoformat(text)}'" if is_plain else None
    return None


def _is_day_first(style: int | None) -> bool:
    return _style(style or 0)[0].startswith("dd") and "MMM" not in _style(style or 0)[0]


def read(engine: Engine, value: Value, style: int | None, to: Type) -> Value:
    """Text as a TIMESTAMP, or NULL if it is none. Each accepted form is first rewritten as `y-m-d h:m:s`."""
    first, second = (r"\2", r"\1") if _is_day_first(style) else (r"\1", r"\2")
    is_year_first = style is not None and _style(style)[0].startswith("y")
    sql = f"lower(trim({value}, ' '))"
    for old, new in (
        (r"^(\d{4}-\d\d-\d\d)t", r"\1 "),
        (r"^(\d{4}|\d\d)(\d\d)(\d\d)( |$)", r"\1:\2:\3/\4"),
        (r"^(\d{4})$", r"\1:1:1/"),
        (r"^(\d{4}" + r"|\d\d" * is_year_first + r")[-/.](\d\d?)[-/.](\d\d?)( |$)", r"\1:\2:\3/\4"),
        (r"^(\d\d?)[-/.](\d\d?)[-/.](\d{4}|\d\d)( |$)", rf"\3:{first}:{second}/\4"),
        (rf"^(\d\d?)[- /]*{_MONTH}[- /,]*(\d{{4}}|\d\d)( |$)", r"\3:\2:\1/\4"),
        (rf"^{_MONTH} +(\d\d?)[ ,]+(\d{{4}}|\d\d)( |$)", r"\3:\1:\2/\4"),
        (rf"^{_MONTH},? +(\d{{4}})( |$)", r"\2:\1:1/\3"),
        (r"^([^/]*)$", r"1900:1:1/ \1"),
        (r"^([0-4]\d:)", r"20\1"),
        (r"^(\d\d:)", r"19\1"),
    ):
        sql = f"regexp_replace({sql}, '{old}', '{new}')"
    general = once(engine, _assembler(engine, to), Value(sql, VARCHAR))
    if not engine.is_duckdb or _is_day_first(style):
        return general
    is_iso = engine("matches", value, string(_ISO))
    return Value(f"CASE WHEN {is_iso} THEN TRY_CAST({value} AS TIMESTAMP) ELSE {general} END", DATETIME2)


def _assembler(engine: Engine, to: Type) -> Callable[[Value], Value]:
    def assemble(plain: Value) -> Value:
        def part(pattern: str) -> str:
            return engine("group", plain, string(pattern))

        def count(pattern: str, otherwise: str = "0") -> str:
            return f"coalesce(CAST({part(pattern)} AS INTEGER), {otherwise})"

        is_old = to.name in ("datetime", "smalldatetime")
        fraction, zone = (r"[.:]\d{1,3}", "z?$") if is_old else (r"\.\d{1,9}|:\d{1,3}", f"({_OFFSET}|$)")
        clock = rf"([01]?\d|2[0-3])(:[0-5]?\d(:[0-5]?\d({fraction})?)?( ?[ap]m)?| ?[ap]m)"
        shape = rf"^\d{{4}}:(0?[1-9]|1[0-2]|[a-z]{{3}}):(0?[1-9]|[12]\d|3[01])/ *({clock})?{zone}"
        month = count(
            r"^\d+:(\d+)",
            f"""CAST({engine("quotient", f"(strpos('{_MONTHS}', {part('^[0-9]+:([a-z]+)')}) + 3)", 4)} AS INTEGER)""",
        )
        start = f"""make_date({count("^([0-9]+)")}, {month}, 1)"""
        days = f"""({count(r"([0-9]+)/")} - 1)"""
        hour, noon = count(r"/ *(\d+)"), part("([ap])m")
        hours = f"CASE {noon} WHEN 'a' THEN {hour} % 12 WHEN 'p' THEN {hour} % 12 + 12 ELSE {hour} END"
        minutes = f"""({hours}) * 60 + {count(r"/ *[0-9]+:([0-9]+)")}"""
        if to.name == "datetimeoffset":
            shift = f"""({count("[+-]([0-9]+):[0-9]+$")} * 60 + {count("[+-][0-9]+:([0-9]+)$")})"""
            minutes += f" - CASE {part('([+-])')} WHEN '-' THEN -1 ELSE 1 END * {shift}"
        micros = (
            f"""coalesce(CAST(rpad({part("[.]([0-9]+)")}, 6, '0') AS INTEGER), 0)"""
            f""" + 1000 * {count("/ *[0-9]+:[0-9]+:[0-9]+:([0-9]+)")}"""
        )
        seconds = f"""({minutes}) * 60 + {count("/ *[0-9]+:[0-9]+:([0-9]+)")}"""
        moment = f"{start} + {days} + ({seconds}) * INTERVAL '1 second' + ({micros}) * INTERVAL '1 microsecond'"
        exists = f"CASE WHEN date_part('month', {start} + {days}) = {month} THEN {moment} END"
        is_sound = f"{engine('matches', plain, string(shape))} AND left({plain}, 4) <> '0000'"
        return typed(f"CASE WHEN {is_sound} THEN {exists} END", DATETIME2, engine)

    return assemble
