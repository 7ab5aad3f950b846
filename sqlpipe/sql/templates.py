"""Jinja templates as expressions: of settings, SQL, paths, URLs, models and macros."""

import glob
import re
import sys
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import islice
from traceback import walk_stack, walk_tb
from types import CodeType, TracebackType
from typing import Any
from urllib.parse import quote

import jinja2
from jinja2 import meta, nodes
from jinja2.runtime import Macro

from sqlpipe.spec.errors import Place, SqlpipeError, nearest
from sqlpipe.spec.expressions import Expression, Origin, PathText, Reference, Scope, SqlText, Value
from sqlpipe.sql import compiled, jinja, plain_calls
from sqlpipe.sql.values import plain_text

_RESULT = "result"
_NEAR_FRAMES = 9
_WITH_DATA = jinja.Manner(has_data=True)
_SYNTAX_HINT = "Check that each {{ }}, {% %}, quote and bracket is closed. Put literal braces in {% raw %}."


def has_jinja(text: str) -> bool:
    return "{{" in text or "{%" in text or "{#" in text


class Template(Expression):
    """A setting. One that is a single `{{ }}` keeps its value's type."""

    environment: jinja2.Environment = jinja.SETTINGS

    def __init__(self, source: str, place: Place, functions: Mapping[str, Any]) -> None:
        self.source, self.place, self.functions = source, place, functions
        self._check()

    def _check(self) -> None:
        _ = self._tree

    @cached_property
    def _tree(self) -> nodes.Template:
        with _Explained(self.place):
            tree = self.environment.parse(self.source)
            for node in tree.find_all(nodes.Filter) if "|" in self.source else ():
                if node.name not in self.environment.filters:
                    hint = nearest(node.name, self.environment.filters)
                    raise SqlpipeError(f"unknown filter '{node.name}'", self.place.within_text(node.lineno), hint)
        return tree

    @cached_property
    def lone_expression(self) -> nodes.Expr | None:
        match self._tree.body:
            case [nodes.Output(nodes=parts)]:
                if isinstance(parts[-1], nodes.TemplateData) and parts[-1].data == "\n":
                    parts = parts[:-1]
                if len(parts) == 1 and not isinstance(parts[0], nodes.TemplateData):
                    return parts[0]
        return None

    def _compile(self, tree: nodes.Template) -> jinja2.Template:
        return self._loaded(self.environment.compile(tree))

    def _loaded(self, code: CodeType) -> jinja2.Template:
        template = jinja2.Template.from_code(self.environment, code, self.environment.globals)
        template.root_render_func.__globals__["__place__"] = self.place
        return template

    @cached_property
    def _printer(self) -> jinja2.Template:
        return self._compile(self._tree)

    @cached_property
    def _calculator(self) -> jinja2.Template:
        assignment = nodes.Assign(nodes.Name(_RESULT, "store"), self.lone_expression, lineno=1)
        return self._compile(nodes.Template([assignment], lineno=1).set_environment(self.environment))  # type: ignore[arg-type]

    def _print(self) -> str:
        return "".join(self._printer.root_render_func(self._printer.new_context(self.environment.globals, shared=True)))

    def _calculate(self) -> Any:
        context = self._calculator.new_context(self.environment.globals, shared=True)
        list(self._calculator.root_render_func(context))
        return context.vars[_RESULT]

    def _parts(self, scope: Scope) -> list[str | Value]:
        with jinja.rendering(scope, self.functions, _WITH_DATA) as rendering, _Explained(self.place):
            return rendering.parts(self._print())

    def evaluate(self, scope: Scope) -> Any:
        if self.lone_expression is None:
            return "".join(part if isinstance(part, str) else plain_text(part.value) for part in self._parts(scope))
        with jinja.rendering(scope, self.functions, _WITH_DATA) as rendering, _Explained(self.place):
            return rendering.plain(self._calculate())

    @cached_property
    def _free_names(self) -> set[str]:
        with _Explained(self.place):
            return meta.find_undeclared_variables(self._tree)

    def references(self) -> Iterator[Reference]:
        free = self._free_names
        for node in self._tree.find_all((nodes.Name, nodes.Getattr, nodes.Getitem, nodes.Call)):
            member: Any = None
            detail: Any = None
            match node:
                case nodes.Getattr(node=nodes.Getattr(node=nodes.Name(name=root), attr=member), attr=detail) if (
                    root in free
                ):
                    pass
                case nodes.Name(name=root) if root in free and root not in self.functions:
                    pass
                case nodes.Getattr(node=nodes.Name(name=root), attr=member) if root in free and not hasattr(
                    dict, member
                ):
                    pass
                case nodes.Getitem(node=nodes.Name(name=root), arg=nodes.Const(value=member)) if root in free:
                    pass
                case nodes.Call(node=nodes.Name(name="ref" | "dataset" as root), args=[nodes.Const(value=member)]):
                    pass
                case nodes.Call(
                    node=nodes.Name(name="source" as root), args=[nodes.Const(value=member), nodes.Const(value=detail)]
                ):
                    pass
                case _:
                    continue
            if isinstance(member, str | None):
                yield Reference(root, member, self.place.within_text(node.lineno), detail)


class SqlTemplate(Template):
    """An activity's SQL, or a dataset's query: whatever it prints is a value."""

    @cached_property
    def _printer(self) -> jinja2.Template:
        # Text that the author hands to a macro is the author's own SQL, as it is in a model.
        tree = self.environment.parse(self.source)
        for call in tree.find_all(nodes.Call):
            if isinstance(call.node, nodes.Name) and isinstance(self.functions.get(call.node.name), jinja.NamedMacro):
                call.args = [_trusted(argument) for argument in call.args]
                for keyword in call.kwargs:
                    keyword.value = _trusted(keyword.value)
        return self._compile(tree)

    def evaluate(self, scope: Scope) -> SqlText:
        return SqlText(*self._parts(scope), origins=(Origin(self.source, self.place),))


def _trusted(node: nodes.Expr) -> nodes.Expr:
    if isinstance(node, nodes.List):
        node.items = [_trusted(item) for item in node.items]
    if isinstance(node, nodes.Const) and isinstance(node.value, str):
        return nodes.Filter(node, "sql", [], [], None, None, lineno=node.lineno)
    return node


class PathTemplate(Template):
    def evaluate(self, scope: Scope) -> PathText | None:
        parts = self._parts(scope)
        if Value(None) in parts and len(parts) > 1:
            raise SqlpipeError("a value in this path is null", self.place)
        text = _join(parts, str)
        return PathText(text, _join(parts, glob.escape), _url(parts)) if text else None


class UrlTemplate(Template):
    """Values are percent-encoded, except one that begins the URL."""

    def evaluate(self, scope: Scope) -> str:
        return _url(self._parts(scope))


def _url(parts: list[str | Value]) -> str:
    return _join(parts[:1], str) + _join(parts[1:], lambda text: quote(text, safe=":", errors="surrogateescape"))


def _join(parts: list[str | Value], escape: Callable[[str], str]) -> str:
    return "".join(part if isinstance(part, str) else escape(plain_text(part.value)) for part in parts)


class ModelTemplate(Template):
    """A model, a test or a file of macros: it prints text as SQL, as dbt does."""

    environment = jinja.MODELS

    def evaluate(self, scope: Scope) -> SqlText:
        return written(self.text, Origin(self.source, self.place), {**self.functions, **scope}, jinja.Manner())

    def text(self) -> str:
        """What it prints as a part of the rendering that is under way."""
        with _Explained(self.place):
            return self._print()

    def value(self) -> Any:
        """As `text`, but a single `{{ }}` keeps its value's type."""
        with _Explained(self.place):
            match self._steps:
                case [plain_calls.Call() as call] if call.name in jinja.current().names:
                    return call.of(jinja.current().names[call.name])
            return self._print() if self.lone_expression is None else self._calculate()

    def _check(self) -> None:
        self._steps = plain_calls.steps(self.source)
        if self._steps is None and not compiled.has(self.source):
            super()._check()

    @cached_property
    def _printer(self) -> jinja2.Template:
        return self._loaded(compiled.code(self.source, lambda: self.environment.compile(self._tree)))

    def _print(self) -> str:
        active, printed = jinja.current(), list[str]()
        if self._steps is None or not all(isinstance(step, str) or step.name in active.names for step in self._steps):
            return super()._print()
        for step in self._steps:
            if not isinstance(step, str):
                active.line = step.line
                step = jinja.printed(step.of(active.names[step.name]))
            printed.append(step)
        return "".join(printed)

    def macro(self, name: str) -> Macro:
        """The one that it defines. A module would leave out a name that starts with an underscore."""
        with jinja.rendering({}, self.functions, jinja.Manner()), _Explained(self.place):
            context = self._printer.new_context(self.environment.globals, shared=True)
            list(self._printer.root_render_func(context))
        return context.vars[name]  # type: ignore[no-any-return]


def written(write: Callable[[], Any], origin: Origin, names: Mapping[str, Any], manner: jinja.Manner) -> SqlText:
    """The SQL that a template, or anything else that calls macros, prints when it sees these names."""
    with jinja.rendering({}, names, manner) as rendering, _Explained(origin.place):
        return SqlText(*rendering.parts(jinja.printed(write())), origins=(origin,))


def calling_place(default: Place) -> Place:
    """The line of the template that called the function now running."""
    # A compiled one is only a few calls away.
    near = islice(walk_stack(sys._getframe()), _NEAR_FRAMES)
    return next(_template_places(near), None) or default.within_text(jinja.current().line)


def _template_places(frames: Iterator[tuple[Any, int]]) -> Iterator[Place]:
    for frame, line in frames:
        if place := frame.f_globals.get("__place__"):
            yield place.within_text(frame.f_globals["__jinja_template__"].get_corresponding_lineno(line))


class _Explained:
    """Turns whatever goes wrong in a template into an error with its file and line."""

    def __init__(self, place: Place) -> None:
        self.place = place

    def __enter__(self) -> None: ...

    def __exit__(self, kind: object, error: BaseException | None, trace: TracebackType | None) -> None:
        if not isinstance(error, Exception):
            return
        if isinstance(error, jinja2.TemplateSyntaxError):
            place = self.place.within_text(error.lineno)
            raise SqlpipeError(f"Jinja: {error.message}", place, _SYNTAX_HINT) from error
        line = jinja.current_line()
        place = [self.place.within_text(line), *_template_places(walk_tb(trace))][-1]
        if isinstance(error, SqlpipeError):
            error.place = error.place or place
            return
        if isinstance(error, RecursionError):
            raise SqlpipeError("the template nests too deeply", place, "Look for a macro that calls itself.") from None
        undefined = re.fullmatch(r"'(\w+)' is undefined", str(error))
        hint = nearest(undefined[1], jinja.current().names) if undefined else ""
        if lacking := re.fullmatch(r"'[\w.]*Package object' has no attribute ('\w+')", str(error)):
            raise SqlpipeError(f"this package has no macro {lacking[1]}", place) from error
        if isinstance(error, TypeError) and re.search(r"\bstr\b", str(error)):
            hint = "Text is not a number: convert it with | int, give the parameter a 'type', or join text with ~."
        message = str(error) if isinstance(error, jinja2.UndefinedError) else f"this cannot be worked out: {error}"
        raise SqlpipeError(message, place, hint) from error
