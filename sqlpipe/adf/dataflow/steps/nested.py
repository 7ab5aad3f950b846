"""Steps that take arrays and documents apart, or put them together."""

import re
from collections.abc import Callable
from dataclasses import replace

from sqlpipe.adf.dataflow import mappings, types
from sqlpipe.adf.dataflow.building import Building, expect, is_pattern
from sqlpipe.adf.dataflow.expressions import cast, compile_value
from sqlpipe.adf.dataflow.expressions.terms import from_json, never_empty
from sqlpipe.adf.dataflow.scope import Scope, Value
from sqlpipe.adf.dataflow.streams import Stream
from sqlpipe.adf.dataflow.tree import Assignment, Call, Literal, Mistake, Name, Node
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.dataflow.walking import path_of, rewritten
from sqlpipe.spec.tables import quote
from sqlpipe.sql.values import enclosed, string


class _Unrolling:
    """Each array on a path gives way to its items, which the same path then means."""

    def __init__(self, step: Building) -> None:
        self.step, self.stream = step, step.input
        self._items: dict[str, Value] = {}

    def resolved(self, node: Node) -> Node:
        def item(part: Node) -> Node | None:
            key = _key(part)
            return Name(key, at=part.at) if key in self._items and "." in key else None

        return rewritten(node, item)

    @property
    def scope(self) -> Scope:
        return replace(self.step.scope(self.stream), variables=self._items)

    def unroll(self, node: Node, root: str = "") -> None:
        """An empty array gives one row of NULL, unless it is the root or holds that."""
        if not path_of(node):
            raise Mistake("expected the name of an array here", at=node.at)
        parts = [node]
        while isinstance(parts[0], Call):
            parts.insert(0, parts[0].arguments[0])
        for part in (each for each in parts if _key(each) not in self._items):
            value, key = compile_value(self.resolved(part), self.scope), _key(part)
            if value.type.name == "array":
                is_required = f"{root}.".startswith(f"{key}.")
                rows = value.sql if is_required else never_empty(value)
                self._take(part, Value(f"unnest({rows})", value.type.item))
            elif part is node and value.type != types.ANY and not any(_key(each) in self._items for each in parts):
                raise Mistake(f"'{'.'.join(path_of(node))}' is not an array, but {value.type}", at=node.at)

    def _take(self, part: Node, item: Value) -> None:
        if isinstance(part, Name):
            self.stream = self.step.adding(self.stream, [self.step.field(part.name, item)])
            self._items[_key(part)] = self.step.scope(self.stream).column(part.name)
        else:
            self.stream = self.step.hiding(self.stream, {(name := f"_sqlpipe_{_key(part)}"): item.sql})
            self._items[_key(part)] = Value(self.stream.hidden[name], item.type)


def _key(node: Node) -> str:
    return ".".join(path_of(node)).lower()


def flatten(step: Building) -> Stream:
    unrolling = _Unrolling(step)
    for clause in step.clauses("unroll", "unrollMultiple"):
        arrays, root = clause.arguments, ""
        if clause.name == "unroll" and len(arrays) > 1:
            arrays, root = arrays[:1], _key(arrays[1])
        for each in arrays:
            matches = mappings.wanted(step, [each], step.scope()) if is_pattern(each) else None
            for array in [each] if matches is None else [Name(match.name) for match in matches]:
                unrolling.unroll(array, root)
    given = step.items("mapColumn")
    named = (Assignment(Name(path_of(each)[-1]), each, each.at) if path_of(each) else each for each in given)
    fields = mappings.mapped(step, unrolling.scope, [unrolling.resolved(each) for each in named])
    base = unrolling.stream
    return step.selecting(
        replace(base, hidden=step.input.hidden), fields, inputs=(base,), **mappings.is_closed(step, given)
    )


def parse(step: Building) -> Stream:
    read = _from_json(step) if step.choice("format", "json", "delimited") == "json" else _from_delimited(step)
    fields = []
    for each in _assignments(step):
        text, kind = cast(compile_value(each.value, step.scope()), types.STRING), each.as_type or types.STRING
        fields.append(step.field(path_of(each.target)[-1], cast(read(text.sql, kind), kind)))
    return step.adding(step.input, fields)


def _assignments(step: Building) -> list[Assignment]:
    found = [expect(each, Assignment, "`name = value ? type`") for each in step.assignments()]
    for each in found:
        expect(each.target, Name, "a column's name")
    return found


def _from_json(step: Building) -> Callable[[str, Type], Value]:
    step.option("documentForm")

    def read(text: str, kind: Type) -> Value:
        document = f"TRY_CAST({text} AS JSON)"
        if kind.name == "struct":
            document = f"coalesce(json_extract({document}, '$[0]'), {document})"
        return from_json(document, types.of_text(kind))

    return read


def _from_delimited(step: Building) -> Callable[[str, Type], Value]:
    step.option("documentForm")
    delimiter, mark = step.option("columnDelimiter", ","), step.option("quoteChar", '"')
    escape, null = step.option("escapeChar", "\\"), step.option("nullValue", "")
    has_header = step.option("columnNamesAsHeader", False)
    d, q, e = (re.escape(each or "\x1f") for each in (delimiter, mark, escape))
    cell = string(f"(?s)({q}(?:{e}.|{q}{q}|[^{q}])*{q}|.*?){d}")

    def read(text: str, kind: Type) -> Value:
        if kind.name != "struct":
            raise Mistake("delimited text is parsed into a list of columns", "Write ? (a as string, b as integer).")
        line = f"regexp_replace({text}, '^[^\\n]*\\n?', '')" if has_header else text
        bare = f"regexp_replace(c[2:-2], {string(f'{e}([{e}{q}])|{q}({q})')}, '\\1\\2', 'g')"
        unquoted = (
            f"nullif(CASE WHEN regexp_full_match(c, {string(f'(?s){q}.*{q}')}) THEN {bare} ELSE c END, {string(null)})"
        )
        cells = f"regexp_extract_all(rtrim({line}, chr(13) || chr(10)) || {string(delimiter)}, {cell}, 1)"
        members = ", ".join(f"{quote(name)} := cells[{index}]" for index, name in enumerate(kind.names, 1))
        row = (
            f"list_transform([list_transform({cells}, lambda c: {unquoted})], lambda cells: struct_pack({members}))[1]"
        )
        return Value(
            f"CASE WHEN {text} IS NOT NULL THEN {row} END", types.struct(dict.fromkeys(kind.names, types.STRING))
        )

    return read


def stringify(step: Building) -> Stream:
    is_json, scope, fields = step.choice("format", "json", "delimited") == "json", step.scope(), []
    delimiter, null = step.option("columnDelimiter", ","), step.option("nullValue", "")
    step.option("documentForm")
    for each in _assignments(step):
        value = compile_value(each.value, scope)
        if is_json or value.type.name != "struct":
            # Spark leaves out the members that are NULL.
            document = (
                f"json_merge_patch('{{}}', to_json({value.sql}))"
                if value.type.name == "struct"
                else f"to_json({value.sql})"
            )
            text = f"CAST({document} AS VARCHAR)"
        else:
            members = (Call(".", (each.value, Literal(name, types.STRING))) for name in value.type.names)
            cells = (_cell(cast(compile_value(member, scope), types.STRING).sql, delimiter, null) for member in members)
            text = f"concat_ws({string(delimiter)}, {', '.join(cells)})"
        sql = f"CASE WHEN {value.sql} IS NOT NULL THEN {text} END"
        fields.append(step.field(path_of(each.target)[-1], Value(sql, types.STRING)))
    return step.adding(step.input, fields)


def _cell(text: str, delimiter: str, null: str) -> str:
    special = string(re.escape(delimiter) + r'|["\r\n]')
    needs_quotes = f"regexp_matches({text}, {special})"
    quoted = enclosed(text, '"', "\\", ("\\", '"'))
    return f"coalesce(CASE WHEN {needs_quotes} THEN {quoted} ELSE {text} END, {string(null)})"
