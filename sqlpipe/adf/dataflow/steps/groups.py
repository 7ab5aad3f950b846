"""Steps that look at many rows at once, or turn rows into columns and back."""

from collections.abc import Sequence
from typing import Any

from sqlpipe.adf.dataflow import mappings, types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast, compile_value
from sqlpipe.adf.dataflow.scope import ROW, Field, Grouping, Value
from sqlpipe.adf.dataflow.steps import columns
from sqlpipe.adf.dataflow.streams import Stream, named
from sqlpipe.adf.dataflow.tree import Call, Mistake, Node, NotBuilt
from sqlpipe.sql.values import string

MAX_PIVOT_VALUES = 10_000


def aggregate(step: Building) -> Stream:
    by, items = step.items("groupBy"), step.assignments()
    keys = mappings.fields(step, by, step.scope())
    taken = {each.name.lower() for each in keys}
    scope = step.scope(grouping=Grouping())
    # A pattern that matches a key would only repeat it.
    wanted = (each for each in mappings.wanted(step, items, scope) if not (each.matched and each.name.lower() in taken))
    values = [step.field(each.name, each.compiled(scope)) for each in wanted]
    return _grouped(step, keys, values, **mappings.is_closed(step, [*by, *items]))


def _grouped(step: Building, keys: list[Field], values: list[Field], **changes: Any) -> Stream:
    base = step.numbered(step.input) if any(ROW in each.sql for each in values) else step.input
    fields, items = named([*keys, *values])
    groups = f" GROUP BY {', '.join(str(index + 1) for index in range(len(keys)))}" if keys else ""
    # So that the engine rejects a bare column, even when nothing beside it is an aggregate.
    groups = groups or " GROUP BY ()" * step.flow.ground.keeps
    sql = f"SELECT {', '.join(items) or 'count(*)'} FROM {base.alias}{groups}"
    return step.stream(sql, base, fields=fields, hidden={}, is_sorted=False, **changes)


def window(step: Building) -> Stream:
    scope = step.scope()
    keys = ", ".join(_values(step, step.items("over")))
    order = ", ".join(mappings.ordering(step, scope, ignores_case=step.option("caseInsensitive", False)))
    over = " ".join(filter(None, (keys and f"PARTITION BY {keys}", order and f"ORDER BY {order}")))
    frame = ""
    for unit, word in (("ROWS", "RowOffset"), ("RANGE", "RangeOffset"), ("RANGE", "Range")):
        start, end = (step.option(side + word, kind=int) for side in ("start", "end"))
        if (start, end) != (None, None):
            span = "to_milliseconds({})" if unit == "RANGE" and _is_by_time(step) else "{}"
            frame = f"{unit} BETWEEN {_bound(start, 'PRECEDING', span)} AND {_bound(end, 'FOLLOWING', span)}"
    return columns.derive(step, Grouping(over=over, frame=frame))


def _values(step: Building, items: Sequence[Node]) -> list[str]:
    """Of expressions that need no names."""
    scope, found = step.scope(), list[str]()
    for each in items:
        is_plain = isinstance(each, Call) and each.name != "each"
        found += [compile_value(each, scope).sql] if is_plain else [f.sql for f in mappings.fields(step, [each], scope)]
    return found


def _is_by_time(step: Building) -> bool:
    clauses = (each for each in step.step.arguments if isinstance(each, Call) and each.name in ("asc", "desc"))
    return any(compile_value(each.arguments[0], step.scope()).type.name in ("date", "timestamp") for each in clauses)


def _bound(offset: int | None, far: str, span: str) -> str:
    if offset is None or abs(offset) in (2**31 - 1, 2**31, 2**63 - 1, 2**63):
        return f"UNBOUNDED {far}"
    return f"{span.format(abs(offset))} {'PRECEDING' if offset < 0 else 'FOLLOWING'}" if offset else "CURRENT ROW"


def rank(step: Building) -> Stream:
    terms = mappings.ordering(step, step.scope(), ignores_case=step.option("caseInsensitive", False))
    if not terms:
        raise Mistake("rank() needs asc() or desc()")
    function = "dense_rank" if step.option("dense", False) else "rank"
    place = Value(f"{function}() OVER (ORDER BY {', '.join(terms)})", types.LONG)
    return step.adding(step.input, columns.numbers(step, place))


def pivot(step: Building) -> Stream:
    scope = step.scope()
    keys = mappings.fields(step, step.items("groupBy"), scope)
    if not (by := step.items("pivotBy")):
        raise Mistake("pivot() needs pivotBy(column)")
    key = cast(compile_value(by[0], scope), types.STRING)
    listed = by[1].arguments if len(by) > 1 and isinstance(by[1], Call) and by[1].name == "[]" else ()
    if len(by) > 1 and not listed:
        texts = step.value_of(by[1], [])
    else:
        texts = [step.value_of(Call("toString", (each,), each.at), None) for each in listed]
    texts = texts or _pivot_values(step, key)
    naming, wanted = step.option("columnNaming", "$N$V"), list(mappings.wanted(step, step.assignments(), scope))
    pairs = [(each, text) for each in wanted for text in texts]
    if not step.option("lateral", False):
        pairs = [(each, text) for text in texts for each in wanted]
    values = []
    for each, text in pairs:
        where = f"{key.sql} IS NULL" if text is None else f"{key.sql} = {string(str(text))}"
        value = each.compiled(step.scope(grouping=Grouping(where)))
        name = ("null" if text is None else str(text)).join(
            part.replace("$N", each.name) for part in naming.split("$V")
        )
        # As in Spark, even a count of no rows is NULL.
        sql = f"CASE WHEN count(*) FILTER (WHERE {where}) > 0 THEN {value.sql} END"
        values.append(step.field(name, Value(sql, value.type)))
    for each in () if texts else wanted:
        each.compiled(step.scope(grouping=Grouping()))
    return _grouped(step, keys, values, may_drift=not listed, is_open=step.is_undecided)


def _pivot_values(step: Building, key: Value) -> list[Any]:
    """Those in the data. Numbers and dates sort as themselves."""
    sql = f"SELECT DISTINCT {key.sql} AS v FROM {step.input.alias} WHERE {key.sql} IS NOT NULL"
    rows = step.flow.look(step.input, f"{sql} ORDER BY TRY_CAST(v AS DOUBLE), v LIMIT {MAX_PIVOT_VALUES + 1}")
    step.is_undecided |= rows is None
    if rows and len(rows) > MAX_PIVOT_VALUES:
        hint = "List the values in pivotBy(), or pivot by another column."
        raise Mistake(f"the pivot key has more than the limit of {MAX_PIVOT_VALUES:,} values", hint)
    return [text for (text,) in rows or ()]


def unpivot(step: Building) -> Stream:
    base, scope, declared = step.input, step.scope(), step.declared()
    if len(declared) != 2:
        raise NotBuilt("an unpivot that makes anything but one key and one value", "Write output(key, value).")
    (key, key_type), (value, value_type) = declared.items()
    kept = mappings.fields(step, step.items("ungroupBy"), scope)
    taken, only = {each.sql for each in kept}, [str(each).lower() for each in step.option("pivotValues", [])]
    turned = [each for each in base.fields if each.sql not in taken and (not only or each.name.lower() in only)]
    if not (turned or base.may_drift or base.is_open):
        raise Mistake("there is no column left to unpivot", "Take some out of ungroupBy().")
    step.option("lateral")
    names = ", ".join(cast(Value(string(each.name), types.STRING), key_type).sql for each in turned)
    values = ", ".join(cast(each.value, value_type).sql for each in turned)
    made = [step.field(key, Value(f"unnest([{names}])", key_type))]
    made += [step.field(value, Value(f"unnest([{values}])", value_type))]
    stream = step.selecting(base, [*kept, *made], may_drift=False, is_open=step.is_undecided)
    return (
        step.where(stream, f"{stream.fields[-1].sql} IS NOT NULL") if step.option("ignoreNullPivots", False) else stream
    )
