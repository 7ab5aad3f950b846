"""What a statement says of a table: its name, its columns' types, and how its files are laid out."""

import re
from dataclasses import dataclass, field, replace

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.tree import Mistake, NotBuilt
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.adf.hive.syntax import Node, name, parts, start, text
from sqlpipe.connections.formats.partitioned import NULL_FOLDER
from sqlpipe.sql.types import MAX_DIGITS

HEADER = "skip.header.line.count"
_TYPES = {"tinyint": types.BYTE, "smallint": types.SHORT, "int": types.INTEGER, "bigint": types.LONG}
_TYPES |= {each: Type(each) for each in types.SCALARS if each not in ("byte", "short", "long")}
_FORMATS = {"textfile": "text", "parquet": "parquet", "orc": "orc", "textinputformat": "text"}
_FORMATS |= {"mapredparquetinputformat": "parquet", "orcinputformat": "orc"}
_SERDES = ("LazySimpleSerDe", "ParquetHiveSerDe", "OrcSerde")
_MARKS = {"fields": 0, "collection": 1, "map": 2}
PROPERTIES = {"field.delim": "fields", "serialization.null.format": "null", "line.delim": "lines"}
PROPERTIES |= {"escape.delim": "escaped", "collection.delim": "collection", "mapkey.delim": "map"}
_AS_USUAL = (("serialization.encoding", "utf-8"), ("external.table.purge", "false"))
_CHANGES_ROWS = r"skip\.footer\..*|serialization\..*|timestamp\.formats|.*\.delim|external(\..*)?|textinputformat\..*"
_IN_FOLDER_NAMES = re.compile(r"""[\x00-\x1f"#%'*/:=?\\\x7f{\[\]^]""")


@dataclass(frozen=True)
class Layout:
    format: str = "text"
    separators: str = "\x01\x02\x03\x04\x05\x06\x07\x08"
    """Between fields, and then between the parts of each deeper level."""
    null: str = "\\N"
    header: int = 0
    escape: str = ""


@dataclass
class Table:
    columns: dict[str, Type] = field(default_factory=dict)
    keys: dict[str, Type] = field(default_factory=dict)
    """The columns that it is partitioned by."""
    layout: Layout = Layout()
    location: str = ""
    is_managed: bool = False
    """Its files go when it is dropped."""
    partitions: dict[str, str] = field(default_factory=dict)
    """The location of each, by its name, such as `year=2024/month=1`."""
    view: str = ""
    """The statement that made it, if it is a view."""
    database: str = ""
    """The one in which a view's names are looked up."""

    def partition_name(self, values: list[str | None]) -> str:
        escaped = (_IN_FOLDER_NAMES.sub(lambda mark: f"%{ord(mark[0]):02X}", each or NULL_FOLDER) for each in values)
        return "/".join(f"{key}={value}" for key, value in zip(self.keys, escaped, strict=False))


def full_name(node: Node, database: str) -> str:
    steps = [database, *map(name, parts(node))][-2:]
    if not all(re.fullmatch(r"\w+", step, re.ASCII) for step in steps):
        raise Mistake(f"'{'.'.join(parts(node))}' cannot name a table", "Use letters, digits and _.", start(node))
    return ".".join(steps)


def type_of(node: Node) -> Type:
    """A varchar is text whose `precision` is its length."""
    match name(parts(node)[0]), parts(node)[1:]:
        case kind, [] if kind in _TYPES:
            return _TYPES[kind]
        case "varchar", [str(size)] if size.isdecimal() and int(size):
            return Type("string", int(size))
        case (("decimal" | "numeric"), sizes) if all(isinstance(size, str) and size.isdecimal() for size in sizes):
            precision, scale = [*map(int, sizes or [10]), 0][:2]
            if scale <= precision and 0 < precision <= MAX_DIGITS:
                return types.decimal(precision, scale)
        case "array", [item] if _are("type", [item]):
            return types.array(_inner(item))
        case "map", [key, value] if _are("type", [key, value]):
            return types.map_of(_inner(key), _inner(value))
        case "struct", members if members and _are("member_type", members):
            return types.struct({name(parts(each)[0]): _inner(parts(each)[1]) for each in members})
    raise NotBuilt(f"this form of the type {parts(node)[0]}, on DuckDB,", at=start(node))


def _are(kind: str, nodes: list[Node]) -> bool:
    return all(getattr(each, "data", "") == kind for each in nodes)


def _inner(node: Node) -> Type:
    if (kind := type_of(node)).name == "string" and kind.precision:
        raise NotBuilt("a varchar inside an array, map or struct", "Write string.", start(node))
    return kind


def columns_of(node: Node | None) -> dict[str, Type]:
    found = {name(parts(each)[0]): type_of(parts(each)[1]) for each in (parts(node) if node else ())}
    if node and len(found) < len(parts(node)):
        raise Mistake("two columns have the same name", at=start(node))
    return found


def pairs_in(node: Node | None) -> dict[str, str]:
    return {text(parts(pair)[0]): text(parts(pair)[1]) for pair in (node.find_data("pair") if node else ())}


def marks_in(row_format: Node | None) -> dict[str, str]:
    """By the first word of each clause."""
    found = row_format.find_data("mark") if row_format else ()
    return {name(parts(each)[0]): text(parts(each)[-1]) for each in found}


def mark_of(value: str) -> str:
    """Hive reads a number as a byte, and takes only the first character of anything else."""
    return chr(int(value)) if value.isdecimal() and int(value) < 128 else value[:1]


def layout_of(row_format: Node | None, stored: Node | None, properties: Node | None = None) -> Layout:
    given = parts(stored)[0] if stored else "textfile"
    if (kind := _FORMATS.get(name(given).strip("'\"").rpartition(".")[2])) is None:
        raise NotBuilt(f"STORED AS {given}, on DuckDB,", "TEXTFILE, PARQUET and ORC are.")
    layout, settings = Layout(kind), pairs_in(row_format) | pairs_in(properties)
    marks = marks_in(row_format)
    if row_format and row_format.data == "serde" and not text(parts(row_format)[0]).endswith(_SERDES):
        raise NotBuilt(f"the SerDe {parts(row_format)[0]}, on DuckDB,", "Bind the cluster to Spark.")
    if "serialization.format" in settings:
        marks.setdefault("fields", settings.pop("serialization.format"))
    for key, value in settings.items():
        if (key.lower(), value.lower()) in _AS_USUAL:
            continue
        if key in PROPERTIES:
            marks[PROPERTIES[key]] = value
        elif key == HEADER and value.isdecimal():
            layout = replace(layout, header=int(value))
        elif key == HEADER or re.fullmatch(_CHANGES_ROWS, key.lower()):
            raise NotBuilt(f"the property {key}={value}, on DuckDB,")
    separators = list(layout.separators)
    for what, value in marks.items():
        if what in _MARKS and value and mark_of(value).isascii():
            separators[_MARKS[what]] = mark_of(value)
        elif what == "escaped" and value and mark_of(value).isascii():
            layout = replace(layout, escape=mark_of(value))
        elif what != "null" and (what, mark_of(value)) != ("lines", "\n"):
            raise NotBuilt(f"{what.upper()} ... BY {value!r}, on DuckDB,")
    return replace(layout, separators="".join(separators), null=marks.get("null", layout.null))
