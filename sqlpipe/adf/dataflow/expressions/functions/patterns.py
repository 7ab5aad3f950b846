"""Functions of regular expressions. One that a column holds reaches RE2 as it is."""

from sqlpipe.adf.dataflow.expressions import regexes
from sqlpipe.adf.dataflow.expressions.table import Function
from sqlpipe.adf.dataflow.expressions.terms import fill, known, literal
from sqlpipe.adf.dataflow.scope import Value
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, STRING, array

_LAST_GROUP = 9


def _read(pattern: Value, *, is_test: bool = False) -> tuple[Value, regexes.Regex | None]:
    if not isinstance(text := known(pattern), str):
        return pattern, None
    regex = regexes.translate(text, is_test=is_test)
    return literal(regex.text), regex


def _matches(text: Value, pattern: Value) -> Value:
    return fill("regexp_matches($0, $1)", BOOLEAN, text, _read(pattern, is_test=True)[0])


def _extract(text: Value, pattern: Value, group: int | None = 1) -> Value:
    pattern, regex = _read(pattern)
    if group is not None and group < 0:
        raise Mistake(f"a regular expression has no group {group}")
    if group is None or (regex and group > len(regex.groups)):
        return fill(f"left($0, {'NULL' if group is None else 0})", STRING, text)
    if group > _LAST_GROUP:
        return fill(f"coalesce(regexp_extract_all($0, $1, {group})[1], left($0, 0))", STRING, text, pattern)
    return fill(f"regexp_extract($0, $1, {group})", STRING, text, pattern)


def _replace(text: Value, pattern: Value, new: Value) -> Value:
    pattern, regex = _read(pattern)
    if isinstance(known(new), str):
        parts = regexes.replacement(known(new), regex or regexes.Regex("", ("",) * _LAST_GROUP))
        if any(isinstance(part, int) and part > _LAST_GROUP for part in parts):
            raise NotBuilt(
                f"a group after ${_LAST_GROUP} in a replacement", "Write (?:...) for groups that it leaves out."
            )
        new = literal("".join(f"\\{part}" if isinstance(part, int) else part.replace("\\", "\\\\") for part in parts))
    else:
        hidden = r"replace(replace(replace($0, '\\', chr(1)), '\$', chr(2)), '\', '')"
        groups = rf"regexp_replace({hidden}, '\$(\d)', '\\\1', 'g')"
        new = fill(rf"replace(replace({groups}, chr(1), '\\'), chr(2), '$')", STRING, new)
    return fill("regexp_replace($0, $1, $2, 'g')", STRING, text, pattern, new)


def _split(text: Value, pattern: Value) -> Value:
    pattern, regex = _read(pattern)
    if regex and regex.looks_back:
        # DuckDB would match it afresh at the start of each part.
        raise NotBuilt(r"regexSplit() at ^, \A or \b", "Mark the places with regexReplace(), then split().")
    template = "CASE WHEN $0 || left($1, 0) = '' THEN [''] WHEN $1 IS NOT NULL THEN regexp_split_to_array($0, $1) END"
    return fill("regexp_split_to_array($0, $1)" if regex and regex.text else template, array(STRING), text, pattern)


FUNCTIONS = (
    Function("regexMatch rlike", "string string~", _matches),
    Function("regexExtract", "string string~ integer!?", _extract),
    Function("regexReplace", "string string~ string~", _replace),
    Function("regexSplit", "string string~", _split),
)
