"""Functions that look at a stream's columns, and at the marks that earlier steps left on its rows."""

from collections.abc import Sequence
from dataclasses import replace

from sqlpipe.adf.dataflow import syntax, types
from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.compiler import compile_value
from sqlpipe.adf.dataflow.expressions.functions.collections import find_member, keyed
from sqlpipe.adf.dataflow.expressions.table import Builder, Function
from sqlpipe.adf.dataflow.expressions.terms import Undecided, array_of, fill, literal, noted, null, reads
from sqlpipe.adf.dataflow.expressions.widening import FLOATS, TIMES, common_type
from sqlpipe.adf.dataflow.scope import CHANGE, ERRORS, MATCH, ROW, Field, Scope, Value
from sqlpipe.adf.dataflow.tree import Call, Mistake, Name, Node, NotBuilt
from sqlpipe.adf.dataflow.types import BOOLEAN, LONG, NULL, STRING

_FAMILIES = {
    "number": types.NUMBERS,
    "integral": types.INTEGRALS,
    "fractional": (*FLOATS, "decimal"),
    "datetime": TIMES,
}


def _value(field: Field) -> Value:
    if field.type == types.ANY:
        raise Undecided
    return noted(field.value, reads=frozenset([field.name]))


def _decided(scope: Scope) -> Sequence[Field]:
    if scope.may_drift or scope.is_open:
        raise Undecided
    return scope.fields


def _in_stream(fields: Sequence[Field], stream: str | None) -> Sequence[Field]:
    """Only a join tells streams apart. Before one, every column came through each earlier step."""
    return [each for each in fields if stream in each.streams] or fields


def _find(scope: Scope, name: str | None, stream: str | None = "", *, by_origin: bool = False) -> Field | None:
    fields = [each for each in scope.fields if each.origin == stream] if by_origin and stream else scope.fields
    alike = [each for each in _in_stream(fields, stream) if each.name.lower() == (name or "").lower()]
    if not alike:
        _decided(scope)
    return next((each for each in alike if each.name == name), alike[0] if alike else None)


def _by_name(*, by_origin: bool) -> Builder:
    def build(scope: Scope, name: str, stream: str = "") -> Value:
        found = _find(scope, name, stream, by_origin=by_origin)
        return _value(found) if found else null(NULL)

    return build


def _by_names(*, by_origin: bool) -> Builder:
    def build(scope: Scope, names: list[str] | None, stream: str = "") -> Value:
        found = [_find(scope, str(name), stream, by_origin=by_origin) for name in names or ()]
        return several([_value(each) for each in found if each]) if all(found) else null(NULL)

    return build


def several(columns: Sequence[Value]) -> Value:
    """A function that takes any number of arguments gets them one by one. To others they are an array."""
    try:
        kind = common_type(*(each.type for each in columns))
    except Mistake:
        kind = STRING
    items = array_of([cast(each, kind) for each in columns])
    return noted(items, columns=tuple(columns), reads=frozenset().union(*map(reads, columns)))


def _by_position(scope: Scope, position: int | None) -> Value:
    fields = _decided(scope)
    return _value(fields[position - 1]) if position and 0 < position <= len(fields) else null(NULL)


def _by_path(scope: Scope, path: str | None, stream: str = "") -> Value | None:
    if found := _find(scope, path, stream) if path and any(each.name == path for each in scope.fields) else None:
        return _value(found)
    try:
        node = syntax.expression(path or "")
    except Mistake:
        node = Name(path or "")
    return _follow(scope, node, stream)


def _follow(scope: Scope, node: Node, stream: str) -> Value | None:
    if isinstance(node, Name):
        found = _find(scope, node.name, stream)
        return _value(found) if found else None
    if not isinstance(node, Call) or node.name not in (".", "["):
        return None
    owner = _follow(scope, node.arguments[0], stream)
    step = owner and find_member(owner, compile_value(node.arguments[1], scope))
    return step and owner and noted(step, reads=reads(owner))


def _column_names(scope: Scope, stream: str = "", only_drifted: bool = False) -> Value:
    if only_drifted:
        raise NotBuilt("columnNames() of the drifted columns alone")
    return literal([each.name for each in _in_stream(_decided(scope), stream)])


def _expression(scope: Scope, text: str | None) -> Value:
    if (mark := f"expr({text})") in scope.variables:
        raise Mistake("expr() is given text that leads back to itself")
    try:
        value = compile_value(
            syntax.expression(text or "null"), replace(scope, variables={**scope.variables, mark: null(NULL)})
        )
    except Mistake as mistake:
        mistake.at = None
        raise
    if value.type == types.ANY:
        raise Undecided
    return value


def _type_matches(name: str | None, family: str | None) -> Value:
    return literal((name or "").partition("(")[0] in _FAMILIES.get(family or "", (family,)) or name == family)


def _is_marked(change: str) -> Builder:
    def build(scope: Scope, stream: int = 1) -> Value:
        if stream != 1:
            raise NotBuilt("the row marks of a second stream")
        if CHANGE not in scope.hidden:
            return literal(change == "insert")
        return Value(f"({scope.hidden[CHANGE]} = '{change}')", BOOLEAN)

    return build


def _is_match(scope: Scope, stream: object = None) -> Value:
    named = f"{MATCH}_{stream.lower()}" if isinstance(stream, str) else MATCH
    if named not in scope.hidden:
        raise Mistake("isMatch() needs a lookup" + f" called '{stream}'" * (named != MATCH) + " before it")
    return Value(scope.hidden[named], BOOLEAN)


def _errors(scope: Scope) -> Value:
    kind = types.array(types.struct({"id": STRING, "message": STRING}))
    return Value(scope.hidden[ERRORS], kind) if ERRORS in scope.hidden else literal([], kind)


def _has_error(scope: Scope, name: Value | None = None) -> Value:
    if name is None:
        return fill("(len($0) > 0)", BOOLEAN, _errors(scope))
    return fill("list_contains(list_transform($0, lambda _error: _error.id), $1)", BOOLEAN, _errors(scope), name)


def _error_messages(scope: Scope) -> Value:
    parts = (f"list_transform($0, lambda _error: _error.{name})" for name in ("id", "message"))
    return keyed(*(fill(part, types.array(STRING), _errors(scope)) for part in parts))


def _unfold(items: Value) -> Value:
    raise NotBuilt("unfold() outside a derive", "Use a flatten step.")


FUNCTIONS = (
    Function("byName", "scope string! string!?", _by_name(by_origin=False)),
    Function("byOrigin", "scope string! string!?", _by_name(by_origin=True)),
    Function("byNames", "scope array! string!?", _by_names(by_origin=False)),
    Function("byOrigins", "scope array! string!?", _by_names(by_origin=True)),
    Function("byPosition", "scope integer!", _by_position),
    Function("byPath", "scope string! string!?", lambda *given: _by_path(*given) or null(NULL)),
    Function("byItem", "any string!", lambda owner, name: find_member(owner, literal(name)) or null(NULL)),
    Function("hasColumn", "scope string! string!?", lambda *given: literal(_find(*given) is not None)),
    Function("hasPath", "scope string! string!?", lambda *given: literal(_by_path(*given) is not None)),
    Function("columnNames", "scope string!? boolean!?", _column_names),
    Function(
        "columns",
        "scope string!?",
        lambda scope, stream="": several([_value(each) for each in _in_stream(_decided(scope), stream)]),
    ),
    Function(
        "originColumns",
        "scope string!",
        lambda scope, stream: several([_value(each) for each in _decided(scope) if each.origin == stream]),
    ),
    Function("expr", "scope string!", _expression),
    Function("typeMatch", "string! string!", _type_matches),
    *(
        Function(f"is{change.title()}", "scope integer!?", _is_marked(change), reads_row=True)
        for change in ("insert", "update", "upsert", "delete", "ignore")
    ),
    Function("isMatch", "scope any!?", _is_match, reads_row=True),
    Function("isError", "scope integer!?", lambda scope, *stream: _has_error(scope), reads_row=True),
    Function("hasError", "scope string?", _has_error, reads_row=True),
    Function("assertErrorMessages", "scope", _error_messages, reads_row=True),
    Function("partitionId", "", lambda: literal(0)),
    Function("nextSequence", "", lambda: Value(f"CAST({ROW} AS BIGINT)", LONG), reads_row=True),
    Function("unfold", "any", _unfold),
)
