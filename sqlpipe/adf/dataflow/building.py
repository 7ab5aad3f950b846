"""One step as it is compiled: its arguments, and the ways to make its stream."""

from collections.abc import Callable, Collection, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING, Any, TypeVar

from sqlpipe.adf.dataflow.expressions import Undecided, constant
from sqlpipe.adf.dataflow.scope import ROW, Field, Grouping, Scope, Value
from sqlpipe.adf.dataflow.streams import Names, Stream, hidden_columns, named
from sqlpipe.adf.dataflow.tree import Assignment, Call, Declared, Mistake, Node, NotBuilt, Option, Step
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.dataflow.walking import calls_in
from sqlpipe.spec.errors import nearest

if TYPE_CHECKING:
    from sqlpipe.adf.dataflow.flow import Flow

T = TypeVar("T")
# These tune speed or cost, and never change a result.
_TUNING = """broadcast partitionlevel batchsize isolationlevel staged stageinsert tablelock umask
    usetempdb interimschemaname optimizedwrite autocompact vacuum prunecondition compressionlevel throughput timeout
    querytimeout requestinterval multilinerow useschema databasetype manifesttype allowcopycommand order
    maxconcurrentconnections includesystemcolumns systemcolumns partitioncolumn numpartitions rangespecified"""
_KINDS: dict[type, str] = {bool: "true or false", str: "text", int: "a whole number", list: "a list", dict: "a map"}


class Building:
    """Arguments are taken one by one, so that whatever is left can be refused by name."""

    def __init__(self, step: Step, inputs: Sequence[Stream], flow: "Flow") -> None:
        self.step, self.name, self.inputs, self.flow = step, step.name, inputs, flow
        self.is_undecided = False
        """In `check`: something that shapes its columns is known only to a run."""
        self._left = list(step.arguments)
        self.partitioning = self.items("partitionBy")
        """Only a sink's is more than tuning."""

    @property
    def input(self) -> Stream:
        return self.inputs[0]

    def scope(self, *streams: Stream, grouping: Grouping | None = None) -> Scope:
        """Of these streams; by default, of the input."""
        streams = streams or tuple(self.inputs[:1])
        return Scope(
            self.flow.around,
            tuple(each for stream in streams for each in stream.fields),
            streams[0].name if streams else "",
            streams[0].hidden if streams else {},
            grouping=grouping,
            may_drift=any(stream.may_drift for stream in streams),
            is_open=any(stream.is_open for stream in streams),
        )

    def take(self, fits: Callable[[Node], bool]) -> list[Node]:
        taken = [each for each in self._left if fits(each)]
        self._left = [each for each in self._left if not fits(each)]
        return taken

    def clauses(self, *names: str) -> list[Call]:
        wanted = {name.lower() for name in names}
        taken = self.take(lambda each: isinstance(each, Call) and each.name.lower() in wanted)
        return [each for each in taken if isinstance(each, Call)]

    def items(self, clause: str) -> list[Node]:
        """The arguments of a clause, such as groupBy()."""
        return [each for call in self.clauses(clause) for each in call.arguments]

    def declared(self, clause: str = "output") -> dict[str, Type]:
        found = (expect(each, Declared, "`name as type`") for each in self.items(clause))
        return {each.name: each.type for each in found}

    def assignments(self) -> list[Node]:
        """Each `name = value`, and each pattern."""
        return self.take(lambda each: isinstance(each, Assignment) or is_pattern(each))

    def expressions(self) -> list[Node]:
        """Call it once the clauses are taken."""
        return self.take(lambda each: not isinstance(each, Option | Assignment | Declared))

    def condition(self) -> Node:
        if len(found := self.expressions()) != 1:
            raise Mistake(f"{self.step.operation}() takes one condition, not {len(found)}", "Compare with ==.")
        return found[0]

    def value_of(self, node: Node, default: Any, scope: Scope | None = None) -> Any:
        """That of an expression that reads no row."""
        with suppress(Undecided):
            if self.flow.ground.reads or not any(each.cache for each in calls_in([node])):
                return constant(node, scope or self.scope())
        self.is_undecided = True
        return default

    def option(self, name: str, default: Any = None, kind: type | None = None) -> Any:
        found = self.take(lambda each: isinstance(each, Option) and each.name.lower() == name.lower())
        if not (found and isinstance(last := found[-1], Option)):
            return default
        value, kind = self.value_of(last.value, None), kind or (None if default is None else type(default))
        value = [value] if kind is list and isinstance(value, str) else value
        if value is not None and kind and not isinstance(value, kind):
            raise Mistake(f"'{name}' must be {_KINDS[kind]}", at=last.at)
        return default if value is None else value

    def choice(self, name: str, *choices: str) -> str:
        """The first is the default."""
        at = next((each.at for each in self._left if isinstance(each, Option) and each.name == name), None)
        value: str = self.option(name, choices[0])
        if found := next((each for each in choices if each.lower() == value.lower()), None):
            return found
        raise NotBuilt(f"{name}: '{value}'", nearest(value, choices), at)

    def finish(self) -> None:
        for each in self._left:
            if not isinstance(each, Option):
                what = f"{each.name}()" if isinstance(each, Call) and each.name.isidentifier() else "this argument"
                raise NotBuilt(f"{what} in {self.step.operation}()", at=each.at)
            is_idle = each.name.lower() in _TUNING.split() or self.value_of(each.value, True) in (None, False, "", [])
            if not is_idle:
                raise NotBuilt(f"the option '{each.name}' of {self.step.operation}()", at=each.at)

    def field(self, name: str, value: Value) -> Field:
        return Field(name, value.type, value.sql, self.name)

    def stream(self, sql: str, base: Stream, *more: Stream, name: str = "", **changes: Any) -> Stream:
        """The rows of `sql`, which reads these streams, and has the columns of `base` but for `changes`."""
        inputs = (base, *more)
        given: dict[str, Any] = {
            "inputs": inputs,
            "may_drift": any(each.may_drift for each in inputs),
            "is_open": self.is_undecided or any(each.is_open for each in inputs),
        }
        name = name or self.name
        return replace(base, name=name, alias=self.flow.alias(name), sql=sql, **given | changes)

    def where(self, base: Stream, condition: str, name: str = "") -> Stream:
        return self.stream(f"SELECT * FROM {base.alias} WHERE {condition}", base, name=name)

    def numbered(self, base: Stream) -> Stream:
        """With ROW."""
        return base if ROW in base.hidden else self.hiding(base, {ROW: "row_number() OVER ()"}, name=base.name)

    def hiding(self, base: Stream, values: Mapping[str, str], **changes: Any) -> Stream:
        """With hidden columns added or changed."""
        hidden = hidden_columns(values)
        items = {hidden[name]: sql for name, sql in values.items()}
        sql = f"SELECT {_beside(items, set(base.hidden.values()))} FROM {base.alias}"
        return self.stream(sql, base, hidden={**base.hidden, **hidden}, **changes)

    def adding(self, base: Stream, new: Sequence[Field], dropping: Collection[str] = ()) -> Stream:
        """With these columns in the place of those of the same name, or else at the end; less some hidden ones."""
        base = self.numbered(base) if any(ROW in each.sql for each in new) else base
        fields, items, names = list(base.fields), {}, Names(each.sql for each in base.fields)
        places = {each.name.lower(): index for index, each in reversed(list(enumerate(fields)))}
        for each in new:
            if (index := places.setdefault(each.name.lower(), len(fields))) == len(fields):
                fields.append(each._replace(sql=names.take(each.name)))
            fields[index] = each._replace(sql=fields[index].sql)
            items[fields[index].sql] = each.sql
        dropped = sorted(base.hidden[name] for name in dropping)
        sql = f"SELECT {_beside(items, {each.sql for each in base.fields}, dropped)} FROM {base.alias}"
        hidden = {name: column for name, column in base.hidden.items() if name not in dropping}
        return self.stream(sql, base, fields=tuple(fields), hidden=hidden)

    def selecting(self, base: Stream, fields: Sequence[Field], **changes: Any) -> Stream:
        """With only these columns."""
        columns, items = named(fields)
        items += base.hidden.values()
        return self.stream(f"SELECT {', '.join(items) or 'NULL'} FROM {base.alias}", base, fields=columns, **changes)


def _beside(items: Mapping[str, str], there: set[str], dropped: Sequence[str] = ()) -> str:
    star = f"* EXCLUDE ({', '.join(dropped)})" if dropped else "*"
    replaced = ", ".join(f"{sql} AS {name}" for name, sql in items.items() if name in there)
    added = (f"{sql} AS {name}" for name, sql in items.items() if name not in there)
    return ", ".join([f"{star} REPLACE ({replaced})" if replaced else star, *added])


def is_pattern(node: Node) -> bool:
    return isinstance(node, Call) and node.name == "each"


def expect(node: Node, kind: type[T], what: str) -> T:
    if not isinstance(node, kind):
        raise Mistake(f"expected {what} here", at=node.at)
    return node
