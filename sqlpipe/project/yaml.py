"""YAML that remembers its lines, keeps text as it was typed, and refuses what would be ambiguous."""

import re
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple, Self

import yaml

from sqlpipe.spec.errors import KeyPath, Place, Problems, SqlpipeError

MAX_DEPTH = 200
MAX_VALUES = 500_000
_CHARACTERS_A_VALUE = 100
"""Long text counts as several values, or aliases could multiply it without limit."""
MAX_FILE_BYTES = 16 * 2**20
_WORDS: dict[str, Any] = {"": None, "~": None}
_WORDS |= {
    spell(word): value
    for word, value in (("null", None), ("true", True), ("false", False))
    for spell in (str, str.title, str.upper)
}
_DBT_WORDS = {spell(word) for word in ("yes", "no", "on", "off") for spell in (str, str.title, str.upper)}
_DBT_VALUE = re.compile(
    r"[-+]?[0-9_]*\.[0-9_]*([eE][-+]?[0-9]+)?|[-+]?[1-9][0-9]*(_[0-9]+)+|\d{4}-\d\d?-\d\d?([T ].*)?"
)
_WHOLE = re.compile(r"0|-?[1-9][0-9]{0,99}")
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+([eE][-+]?[0-9]+)?")
_TOO_DEEP = f"this nests deeper than the limit of {MAX_DEPTH} levels"
_QUOTE_JINJA = 'Put quotes around a value that has {{ }} in it: "{{ x }}"'


class TypedNumber(float):
    """A fraction that reads as it was typed, so that `1.10` stays that where text is expected."""

    text: str

    def __new__(cls, text: str) -> Self:
        number = super().__new__(cls, text)
        number.text = text
        return number

    def __str__(self) -> str:
        return self.text

    def __reduce__(self) -> tuple[Any, ...]:
        return float, (self.text,)


class Bare(str):
    """Text with no quotes around it, which to dbt is something else: `no`, `.5` or `2027-01-31`."""


def as_dbt_reads(tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: as_dbt_reads(value) for key, value in tree.items()}
    if isinstance(tree, list):
        return list(map(as_dbt_reads, tree))
    with suppress(ValueError, yaml.YAMLError):
        if isinstance(tree, Bare | TypedNumber):
            return yaml.load(str(tree), yaml.CSafeLoader)
    return tree


class Document(NamedTuple):
    tree: Any
    place: Place


def read_bytes(file: Path, name: str) -> bytes:
    try:
        if file.stat().st_size > MAX_FILE_BYTES:
            raise SqlpipeError(f"the file is larger than the limit of {MAX_FILE_BYTES >> 20} MB", Place(name))
        return file.read_bytes()
    except OSError as error:
        raise SqlpipeError(f"cannot read the file: {error.strerror}", Place(name)) from error


def read_text(file: Path, name: str) -> str:
    try:
        return read_bytes(file, name).decode("utf-8-sig").replace("\r\n", "\n")
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise SqlpipeError("this is not UTF-8 text", Place.at(name, line), "Save the file as UTF-8.") from error


def read_named(folder: Path, name: str, place: Place) -> str:
    """The text of the project's file that a setting names."""
    if not (folder / name).is_file():
        raise SqlpipeError(f"there is no file '{name}'", place, "Give a fixed path, starting at the project folder.")
    return read_text(folder / name, name)


def read(file: Path, name: str, *, is_dbt: bool = False) -> Document:
    return parse(read_text(file, name), name, is_dbt=is_dbt)


def parse(text: str, name: str, *, is_dbt: bool = False) -> Document:
    """As dbt reads its files, the last of a repeated key wins, and a setting may be `yes`, `no`, `on` or `off`."""
    builder = _Builder(text, name, is_dbt)
    try:
        tree = builder.document()
    except yaml.YAMLError as error:
        builder.problems.append(_explain(error, text, name))
    builder.problems.refuse()
    return Document(tree, Place(name, (), builder.lines))


def _encoded(text: str) -> bytes:
    """A stray byte of a command's argument is left for the parser to point at."""
    return text.encode(errors="surrogatepass")


def _explain(error: yaml.YAMLError, text: str, name: str) -> SqlpipeError:
    if not isinstance(error, yaml.MarkedYAMLError) or error.problem_mark is None:
        place = Place.at(name, _encoded(text).count(b"\n", 0, getattr(error, "position", 0)) + 1)
        return SqlpipeError(f"YAML: {str(error).splitlines()[0]}", place, "Save the file as plain UTF-8 text.")
    if "nesting depth" in str(error.problem):
        return SqlpipeError(_TOO_DEEP, Place.at(name, error.problem_mark.line + 1))
    is_unclosed = error.context_mark and re.search("quoted|flow|simple key", error.context or "")
    index = (error.context_mark if is_unclosed and error.context_mark else error.problem_mark).line
    line = "".join(text.split("\n")[index : index + 1])[:1000]
    hints = (
        (r"^ *\t", "Indent with spaces, not tabs."),
        (r"^```", "Remove the code fence that was copied with the text."),
        (r"[:\-\[,]\s+\*|\[\*", 'Put quotes around a value that starts with *: "*.csv"'),
        (r"^[^\"']*\{[{%]", _QUOTE_JINJA),
        (r":\s+[^\"'{\[]*:\s", "Put quotes around a value that has a colon and a space in it."),
        (r'"[^"]*\\', "Use single quotes around text that has a backslash."),
    )
    hint = next(
        (hint for pattern, hint in hints if re.search(pattern, line)),
        "Check the indentation and quotes here and just above.",
    )
    return SqlpipeError(f"YAML: {error.problem}", Place.at(name, index + 1), hint)


class _Built(NamedTuple):
    value: Any
    size: int = 1
    depth: int = 1


class _Builder:
    def __init__(self, text: str, name: str, is_dbt: bool) -> None:
        self.name, self._is_dbt = name, is_dbt
        self.lines: dict[KeyPath, int] = {(): 1}
        self.problems = Problems()
        self._events: Iterator[Any] = yaml.parse(_encoded(text), yaml.CSafeLoader)
        self._anchors: dict[str, _Built] = {}
        self._size = 0

    def _place(self, event: Any) -> Place:
        return Place.at(self.name, _line(event))

    def document(self) -> Any:
        trees = []
        for event in self._events:
            if isinstance(event, yaml.NodeEvent) and (tree := self._build(event, ()).value) is not None:
                trees.append(tree)
                if len(trees) > 1:
                    raise SqlpipeError("a second document starts here", self._place(event), "Remove the --- above it.")
        return trees[0] if trees else None

    def _build(self, event: Any, path: KeyPath) -> _Built:
        before = self._size
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                hint = "Put quotes around a value that starts with *."
                raise SqlpipeError(f"YAML: no anchor &{event.anchor} stands above this", self._place(event), hint)
            built = self._anchors[event.anchor]
        elif len(path) > MAX_DEPTH:
            built = _Built(None)
        elif event.tag and not event.tag.endswith(":str"):
            raise SqlpipeError(
                f"YAML: the tag {event.tag} has no meaning here", self._place(event), "Put quotes around the value."
            )
        elif isinstance(event, yaml.ScalarEvent):
            self.lines[*path, "|"] = _line(event) + (event.style in ("|", ">"))
            value = event.value if event.style or event.tag else self._typed(event.value, path)
            built = _Built(value, 1 + len(event.value) // _CHARACTERS_A_VALUE)
        else:
            built = self._list(path) if isinstance(event, yaml.SequenceStartEvent) else self._map(path)
        if len(path) + built.depth > MAX_DEPTH:
            raise SqlpipeError(_TOO_DEEP, self._place(event))
        self._size = before + built.size
        if self._size > MAX_VALUES:
            raise SqlpipeError(
                f"with its aliases expanded, this passes the limit of {MAX_VALUES:,} values", self._place(event)
            )
        if event.anchor:
            self._anchors[event.anchor] = built
        return built

    def _typed(self, text: str, path: KeyPath) -> Any:
        if text in _WORDS:
            return _WORDS[text]
        is_setting = bool(path) and isinstance(path[-1], str) and path[-1] != "name"
        if (is_setting and text in _DBT_WORDS) or _DBT_VALUE.fullmatch(text):
            bare = TypedNumber(text) if _FRACTION.fullmatch(text) else Bare(text)
            return as_dbt_reads(bare) if self._is_dbt else bare
        return int(text) if _WHOLE.fullmatch(text) else TypedNumber(text) if _FRACTION.fullmatch(text) else text

    def _list(self, path: KeyPath) -> _Built:
        items: list[_Built] = []
        while not isinstance(event := next(self._events), yaml.SequenceEndEvent):
            self.lines[*path, len(items)] = _line(event)
            items.append(self._build(event, (*path, len(items))))
        return _of([item.value for item in items], items)

    def _map(self, path: KeyPath) -> _Built:
        items: dict[str, _Built] = {}
        while not isinstance(event := next(self._events), yaml.MappingEndEvent):
            if not isinstance(event, yaml.ScalarEvent):
                self.problems.add("YAML reads this as a map inside a key", self._place(event), _QUOTE_JINJA)
                self._build(event, (*path, "?"))
                self._build(next(self._events), (*path, "?"))
                continue
            if event.value in items and not self._is_dbt:
                hint = f"It is also on line {self.lines[*path, event.value]}; keep one."
                self.problems.add(f"the key '{event.value}' is repeated", self._place(event), hint)
            self.lines[*path, event.value] = _line(event)
            items[event.value] = self._build(next(self._events), (*path, event.value))
        values = {key: item.value for key, item in items.items()}
        merged = values.pop("<<", [])
        inherited: dict[str, Any] = {}
        for each in reversed(merged) if isinstance(merged, list) else [merged]:
            if not isinstance(each, dict):
                raise SqlpipeError("'<<' takes a map, or a list of maps", Place(self.name, (*path, "<<"), self.lines))
            inherited |= each
        return _of(inherited | values, list(items.values()))


def _line(event: Any) -> int:
    return int(event.start_mark.line) + 1


def _of(value: Any, parts: list[_Built]) -> _Built:
    return _Built(value, 1 + sum(part.size for part in parts), 1 + max((part.depth for part in parts), default=0))


def mapping(tree: Any, place: Place, what: str) -> dict[str, Any]:
    if tree is not None and not isinstance(tree, dict):
        raise SqlpipeError(f"{what} must be keys and values", place, "Write each on its own line, as `key: value`.")
    return tree or {}


def entries(tree: Any, place: Place, what: str) -> Iterator[tuple[Any, Place]]:
    if tree is not None and not isinstance(tree, list):
        raise SqlpipeError(f"{what} must be a list", place, "Start each entry with `- `.")
    return ((entry, place / index) for index, entry in enumerate(tree or ()))
