"""Values with what is known of them before a run, and the writing of SQL around them."""

import datetime as dt
import json
import math
import re
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from itertools import count
from typing import Any

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.expressions.widening import BITS, common_type
from sqlpipe.adf.dataflow.scope import UNDECIDED, Value
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.sql import values
from sqlpipe.sql.types import MAX_DIGITS

UNKNOWN: Any = object()
_REPEATED_CHARACTERS = 400
_SLOT = re.compile(r"\$(\d+)")
_STRING = re.compile(r"'[^']*'")
_NAME = re.compile(r'(?:[\w.]|"[^"]*"|(?!))++')
_ONLY_ONCE = re.compile(r"uuid\(|random\(|\(SELECT ")
_CLASSES = {bool: types.BOOLEAN, str: types.STRING, float: types.DOUBLE, bytes: types.BINARY}
_CLASSES |= {dt.datetime: types.TIMESTAMP, dt.date: types.DATE, type(None): types.NULL}


class Undecided(Exception):
    """In `check`: only a run can know the value."""


class Term(Value):
    known: Any = UNKNOWN
    """The value of a literal."""
    reach: int | None = None
    """How far from zero a whole number can be, if that is less than its type allows."""
    reads: frozenset[str] | None = None
    """The columns and lambda variables that it depends on."""
    unwrapped: str | None = None
    """The SQL of a sum in a wider type, before it wraps around."""
    columns: tuple[Value, ...] | None = None
    """Those that columns() or byNames() stands for."""


def noted(value: Value, **facts: Any) -> Term:
    term = Term(*value)
    vars(term).update(getattr(value, "__dict__", {}), **facts)
    return term


def known(value: Value) -> Any:
    return getattr(value, "known", UNKNOWN)


def reach(value: Value) -> int:
    if isinstance(number := known(value), int):
        return abs(number)
    return getattr(value, "reach", None) or 1 << BITS[value.type.name] - 1


def reads(value: Value) -> frozenset[str]:
    """A value that was made elsewhere reads whatever it names."""
    if isinstance(value, Term) and value.reads is not None:
        return value.reads
    return frozenset(re.findall(r'"([^"]*)"', _STRING.sub("", value.sql)))


def null(kind: Type) -> Value:
    return noted(Value(f"CAST(NULL AS {kind.sql})", kind), known=None, reads=frozenset())


def typed(sql: str, kind: Type) -> Value:
    return Value(f"CAST({sql} AS {kind.sql})", kind)


def listed(operands: Sequence[Value], between: str = ", ") -> str:
    return between.join(each.sql for each in operands)


def literal(value: Any, type: Type | None = None) -> Value:
    """A Python value as SQL. Given a type that is not its own, it is cast."""
    from sqlpipe.adf.dataflow.expressions.casts import cast

    if type == types.ANY:
        return UNDECIDED
    if value is None:
        return null(type or types.NULL)
    if isinstance(value, Mapping) or values.is_list(value):
        own = noted(_nested(value, type), reads=frozenset())
    else:
        own = noted(_scalar(plain := _plain(value)), known=plain, reads=frozenset())
    return cast(own, type) if type else own


def _plain(value: Any) -> Any:
    if isinstance(value, dt.datetime) and value.tzinfo:
        return value.astimezone(dt.UTC).replace(tzinfo=None)
    if isinstance(value, str) and not value.isascii():
        # Java's escapes spell a character above U+FFFF as two halves.
        return value.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return value if isinstance(value, (*_CLASSES, int, Decimal)) else values.plain_text(value)


def _scalar(value: Any) -> Value:
    if isinstance(value, float | Decimal) and not math.isfinite(value):
        return typed(f"'{value}'", types.DOUBLE)
    if isinstance(value, float):
        # Without an exponent, DuckDB reads a decimal.
        sql = repr(value) + "e0" * ("e" not in repr(value))
        return Value(f"({sql})" if sql[0] == "-" else sql, types.DOUBLE)
    if kind := next((kind for python, kind in _CLASSES.items() if isinstance(value, python)), None):
        parts = [values.literal(part) for part in (value.split("\0") if isinstance(value, str) else [value])]
        return Value(f"({' || chr(0) || '.join(parts)})" if parts[1:] else parts[0], kind)
    if isinstance(value, int) and abs(value) < 2**31:
        return Value(values.literal(value), types.INTEGER)
    if isinstance(value, int) and -(2**63) <= value < 2**63:
        return typed(str(value), types.INTEGER if value == -(2**31) else types.LONG)
    text = format(Decimal(value), "f")
    whole, _, fraction = text.lstrip("-0").partition(".")
    if (digits := len(whole + fraction)) > MAX_DIGITS:
        return _scalar(float(text))
    return typed(f"'{text}'", types.decimal(digits or 1, len(fraction)))


def _nested(value: Any, wanted: Type | None) -> Value:
    name = wanted.name if wanted else ""
    if not isinstance(value, Mapping):
        item = wanted.item if wanted and name == "array" else None
        return array_of([literal(each, item) for each in value], item or types.STRING)
    if name == "map" or not value:
        key, item = wanted.parts if wanted and name == "map" else (types.STRING, types.STRING)
        keys, items = _nested(list(value), types.array(key)), _nested(list(value.values()), types.array(item))
        return Value(f"map({keys.sql}, {items.sql})", types.map_of(key, item))
    members = wanted.members if wanted else {}
    return struct_of({str(key): literal(each, members.get(key)) for key, each in value.items()})


def array_of(items: Sequence[Value], empty: Type = types.STRING) -> Value:
    from sqlpipe.adf.dataflow.expressions.casts import cast

    if not items:
        return noted(typed("[]", types.array(empty)), known=[])
    kind = common_type(*(each.type for each in items))
    alike = [cast(each, kind) for each in items]
    contents = [known(each) for each in alike]
    return noted(Value(f"[{listed(alike)}]", types.array(kind)), known=UNKNOWN if UNKNOWN in contents else contents)


def struct_of(members: Mapping[str, Value]) -> Value:
    if not members or "" in members or len({name.lower() for name in members}) < len(members):
        raise Mistake("a structure needs at least one member, and a different name for each")
    sql = ", ".join(f"{values.string(name)}: {each.sql}" for name, each in members.items())
    return Value(f"{{{sql}}}", types.struct({name: each.type for name, each in members.items()}))


def member_of(owner: Value, name: str) -> Value:
    sql = owner.sql if _NAME.fullmatch(owner.sql) or owner.sql[-1] in ")]" else f"({owner.sql})"
    return Value(f"{sql}[{values.string(name)}]", owner.type.members[name])


def fill(template: str, kind: Type, *operands: Value) -> Value:
    """Puts operands in place of $0, $1 and so on."""
    uses = Counter(map(int, _SLOT.findall(template)))

    def filled(*given: Value) -> Value:
        return Value(_SLOT.sub(lambda slot: given[int(slot[1])].sql, template), kind)

    # TRY takes no aggregate, subquery or random value, and what stands in a lambda is computed for each item.
    fenced = _SLOT.findall(template if "TRY(" in template else template.partition("lambda ")[2])
    uses.update(dict.fromkeys(map(int, fenced), _REPEATED_CHARACTERS))
    return _bound(filled, operands, [uses[index] for index in range(len(operands))])


def let(body: Callable[..., Value], *operands: Value, uses: int = 4) -> Value:
    """`body(*operands)`, for a body that repeats its operands. It must use no other value."""
    return _bound(body, operands, [uses] * len(operands))


def _bound(body: Callable[..., Value], operands: Sequence[Value], uses: Sequence[int]) -> Value:
    """Repeating long operands would make SQL grow exponentially, so they become the argument of a lambda."""
    once = [bool(_ONLY_ONCE.search(each.sql)) and known(each) is UNKNOWN for each in operands]
    repeated = [
        times > 1 and (is_once or _is_long(each, times))
        for each, times, is_once in zip(operands, uses, once, strict=True)
    ]
    if not any(repeated):
        return body(*operands)
    chosen = {f"v{index}": each for index, each in enumerate(operands) if repeated[index] or once[index]}
    name = unused("_v", *(each for index, each in enumerate(operands) if f"v{index}" not in chosen))
    held = struct_of(chosen) if len(chosen) > 1 else next(iter(chosen.values()))
    sqls = {key: f"{name}.{key}" if len(chosen) > 1 else name for key in chosen}
    result = body(*(Value(sqls[f"v{i}"], each.type) if f"v{i}" in sqls else each for i, each in enumerate(operands)))
    return Value(f"list_transform([{held.sql}], lambda {name}: {result.sql})[1]", result.type)


def _is_long(value: Value, times: int) -> bool:
    return len(value.sql) * times > _REPEATED_CHARACTERS and known(value) is UNKNOWN and not _NAME.fullmatch(value.sql)


def unused(stem: str, *beside: Value) -> str:
    """A name for a lambda's variable that hides nothing in these values."""
    names = (f"{stem}{number or ''}" for number in count())
    return next(name for name in names if not any(name in each.sql for each in beside))


def each_item(items: Value, change: Callable[[Value], Value]) -> Value:
    """`change` must use no other value."""
    changed = change(Value("_each", items.type.item))
    sql = items.sql if changed.sql == "_each" else f"list_transform({items.sql}, lambda _each: {changed.sql})"
    return Value(sql, types.array(changed.type))


def never_empty(items: Value) -> str:
    """For unnest(), so that an empty array still gives a row."""
    return f"CASE WHEN len({items.sql}) > 0 THEN {items.sql} ELSE [NULL] END"


def from_json(document: str, shape: Type) -> Value:
    """What the document lacks, or has in another shape, is NULL."""
    return Value(f"json_transform({document}, {values.string(json.dumps(shape.sql))})", shape)
