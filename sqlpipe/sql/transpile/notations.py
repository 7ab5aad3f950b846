"""What DuckDB reads inside text: numbers, dates, names of parts, formats, patterns and JSON paths.

The regular expressions that targets are given here mean the same to Postgres and to Java.
"""

import re
from collections.abc import Callable, Sequence

from sqlpipe.sql.transpile.target import Call, Operand

_DIGITS = "[0-9]+(_[0-9]+)*"
SPACE = r"[ \t-\r]*"
NUMBER = rf"^{SPACE}[-+]?({_DIGITS}(\.({_DIGITS})?)?|\.{_DIGITS})([eE][-+]?[0-9]{{1,4}})?{SPACE}$"
NOT_FINITE = rf"^{SPACE}[-+]?(inf|infinity|nan){SPACE}$"
CLOCK = r"([01]?[0-9]|2[0-3]):[0-5]?[0-9](:[0-5]?[0-9](\.[0-9]*)?)?"
DAY = rf"^{SPACE}([0-9]{{1,6}})([-/ ])(0?[1-9]|1[0-2])\2(0?[1-9]|[12][0-9]|3[01])"
UUID = r"^(\{(-*[0-9a-f]){32}-*\}|(-*[0-9a-f]){32}-*)$"
TRUE_WORDS, FALSE_WORDS = "'t', 'true', 'y', 'yes', '1'", "'f', 'false', 'n', 'no', '0'"
TRIMMED = (0xA0, 0x1680, *range(0x2000, 0x200B), 0x202F, 0x205F, 0x3000)
"""What trim() takes for a space, beside the plain one."""
EXPANDING = "ﬀﬁﬂﬃﬄŉǰΐΰև"
"""Letters with no single capital, which upper() leaves alone."""

_SPELLINGS = {
    "year": "y yr yrs years",
    "month": "mon mons months",
    "day": "d days dayofmonth",
    "week": "w weeks weekofyear",
    "quarter": "quarters",
    "hour": "h hr hrs hours",
    "minute": "m min mins minutes",
    "second": "s sec secs seconds",
    "millisecond": "ms msec msecs milliseconds",
    "microsecond": "us usec usecs microseconds",
    "decade": "decades",
    "century": "centuries",
    "millennium": "millennia",
    "dow": "dayofweek weekday",
    "doy": "dayofyear",
    "isodow": "",
    "isoyear": "",
    "yearweek": "",
    "epoch": "",
}
PARTS = {spelling: part for part, others in _SPELLINGS.items() for spelling in (part, *others.split())}
PART_FUNCTIONS = (*_SPELLINGS, "dayofmonth", "dayofweek", "dayofyear", "weekday", "weekofyear")
MONTHS = {"month": 1, "quarter": 3, "year": 12, "decade": 120, "century": 1200, "millennium": 12000}
MICROSECONDS = {"microsecond": 1, "millisecond": 10**3, "second": 10**6, "minute": 60 * 10**6, "hour": 3600 * 10**6}
MICROSECONDS |= {"day": 86400 * 10**6, "week": 7 * 86400 * 10**6}

_PIECES = re.compile(r"%-?.|[^%]+", re.DOTALL)
_SHORTHANDS = {"%c": "%Y-%m-%d %H:%M:%S", "%x": "%Y-%m-%d", "%X": "%H:%M:%S", "%T": "%H:%M:%S", "%F": "%Y-%m-%d"}
MONTH_NAMES = "january february march april may june july august september october november december".split()  # noqa: SIM905
_READ = {
    "Y": "[0-9]{4}|[0-9]{1,3}(?![0-9])",
    **dict.fromkeys("ymdHIMS", "[0-9]{2}|[0-9](?![0-9])"),
    "f": "[0-9]{1,6}",
    "g": "[0-9]{1,3}",
    "p": "am|pm",
    "b": "|".join(month[:3] for month in MONTH_NAMES),
    "B": "|".join(MONTH_NAMES),
}

REGEX_TOKEN = re.compile(
    r"\\.|\[\^?\]?(?:\[:\w+:\]|\\.|[^\]\\])*\]|\(\?P?<\w+>|\(\?.?|(?:[*+?]|\{\d+(?:,\d*)?\})\??|.", re.DOTALL
)
CLASSES = {r"\d": "0-9", r"\w": "0-9A-Za-z_", r"\s": r" \t\n\f\r"}
NAMED_CLASSES = {"alpha": "A-Za-z", "digit": "0-9", "alnum": "0-9A-Za-z", "upper": "A-Z", "lower": "a-z"}
NAMED_CLASSES |= {"space": r" \t-\r", "punct": r"!-/:-@\[-`{-~", "xdigit": "0-9A-Fa-f"}

_PATH_STEP = re.compile(r'\.([^."\[*]+)|\."([^"\\]*)"|\[(\d+|-\d+)\]|\[#(-\d+)\]')
_FIELD = {"format": re.compile(r"(\{\{|\}\}|\{[^}]*\})"), "printf": re.compile(r"(%[^a-zA-Z%]*.)")}


def date_part(call: Call, written: Operand, *allowed: str) -> str:
    part = PARTS.get(str(written.constant).lower())
    if part is None or (allowed and part not in allowed):
        raise call.refuse(f"of the part {written}")
    return part


def time_pieces(call: Call, form: Operand) -> list[str]:
    """The codes of a strftime format, and the text between them."""
    if not isinstance(form.constant, str):
        raise call.refuse("with a format that is not one constant")
    return [each for piece in _PIECES.findall(form.constant) for each in _PIECES.findall(_SHORTHANDS.get(piece, piece))]


def time_pattern(call: Call, form: Operand, **more: str) -> tuple[str, list[str]]:
    """A strptime format as a regular expression, and the code that each of its groups reads."""
    pattern, codes, known = "", list[str](), _READ | more
    for piece in time_pieces(call, form):
        if not piece.startswith("%") or piece == "%%":
            pattern += re.sub(r"(\\\s)+", r"\\s+", re.escape(piece.replace("%%", "%")))
        elif piece[-1] in known and piece[-1] not in codes:
            codes.append(piece[-1])
            pattern += f"({known[piece[-1]]})"
        else:
            raise call.refuse(f"with {piece}")
    return rf"(?i)^\s*{pattern}\s*$", codes


def refuse_empty_matches(call: Call, pattern: Operand) -> None:
    """After a match, engines disagree on whether an empty one may follow."""
    tokens = ["a" if token.startswith(("[", "\\")) else token for token in REGEX_TOKEN.findall(pattern.constant)]
    try:
        is_empty = tokens[:1] != ["^"] and bool(re.fullmatch("".join(tokens), ""))
    except re.error:
        is_empty = True
    if is_empty:
        raise call.refuse("of every match, with a pattern that can match nothing,")


def json_steps(call: Call, path: Operand) -> list[str | int]:
    """The keys and indexes of a path."""
    if isinstance(path.constant, int):
        return [path.constant]
    if not isinstance(written := path.constant, str) or written.startswith("/"):
        raise call.refuse("with a path that is not a constant key or $.path")
    if not written.startswith("$"):
        return [written]
    if _PATH_STEP.sub("", written) != "$":
        raise call.refuse(f"with the path {written}")
    return [
        int(index or last) if index or last else key or quoted
        for key, quoted, index, last in _PATH_STEP.findall(written)
    ]


def formatted(
    call: Call,
    form: Operand,
    values: Sequence[Operand],
    string: Callable[[str], str],
    field: Callable[[str, Operand], str | None],
) -> str:
    """format() or printf(), given how the target writes text and how it writes one field."""
    if not isinstance(form.constant, str):
        raise call.refuse("with a format that is not a constant")
    pending, pieces = list(values), list[str]()
    for index, piece in enumerate(_FIELD[call.name].split(form.constant)):
        if index % 2 == 0 or piece in ("{{", "}}", "%%"):
            pieces += [string(piece[0] if index % 2 else piece)] if piece else []
        elif pending and (sql := field(piece, pending.pop(0))):
            pieces.append(sql)
        else:
            raise call.refuse(f"with the field {piece} for a value of this type")
    return " || ".join(pieces) or "''"
