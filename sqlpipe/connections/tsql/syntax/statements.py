"""Statements, as written."""

from dataclasses import dataclass, field

from sqlpipe.connections.tsql.syntax.tree import Cte, Expr, Item, Name, Named, Query, Source, Top
from sqlpipe.connections.tsql.types import Type


@dataclass(kw_only=True)
class Statement:
    """By itself, one that changes nothing here, such as SET NOCOUNT ON."""

    at: int = 0


@dataclass(kw_only=True)
class Data(Statement):
    ctes: list[Cte] = field(default_factory=list)
    max_recursion: int = 100


@dataclass
class Read(Data):
    query: Query


@dataclass
class Output:
    items: list[Item]
    into: Name
    columns: list[str]


@dataclass
class Insert(Data):
    table: Name
    columns: list[str]
    rows: "Query | list[list[Expr]] | Execute"
    outputs: list[Output]
    top: Top | None = None


@dataclass
class Action:
    verb: str
    columns: list[str] = field(default_factory=list)
    values: list[Expr] = field(default_factory=list)
    when: str = "MATCHED"
    """Or the side that has no row: TARGET or SOURCE."""
    condition: Expr | None = None


@dataclass
class Modify(Data):
    """UPDATE or DELETE."""

    table: Name
    action: Action
    sources: list[Source]
    where: Expr | None
    outputs: list[Output]
    top: Top | None = None


@dataclass
class Merge(Data):
    target: Named
    source: Source
    on: Expr
    actions: list[Action]
    outputs: list[Output]


@dataclass
class ColumnDefinition:
    name: str
    type: Type
    nullable: bool = True
    default: Expr | None = None
    identity: tuple[int, int] | None = None
    computed: Expr | None = None
    fills: bool = False
    """WITH VALUES: rows that are already there get the default."""


@dataclass
class Constraint:
    kind: str
    name: str = ""
    columns: list[str] = field(default_factory=list)
    expression: Expr | None = None
    references: Name = ()
    cascades: list[str] = field(default_factory=list)
    """DELETE or UPDATE, if a foreign key acts on them."""


@dataclass
class CreateTable(Statement):
    table: Name
    columns: list[ColumnDefinition]
    constraints: list[Constraint]


@dataclass
class AddToTable(Statement):
    table: Name
    columns: list[ColumnDefinition]
    constraints: list[Constraint]


@dataclass
class AlterColumn(Statement):
    table: Name
    column: ColumnDefinition


@dataclass
class DropFromTable(Statement):
    table: Name
    kind: str
    names: list[str]
    if_exists: bool


@dataclass
class CreateView(Statement):
    name: Name
    columns: list[str]
    read: Read
    replaces: bool
    reads: list[Name]


@dataclass
class CreateRoutine(Statement):
    """A procedure, function or trigger. Its text is read when it is used."""

    kind: str
    name: Name
    text: str
    replaces: bool
    table: Name = ()


@dataclass
class Drop(Statement):
    kind: str
    names: list[Name]
    if_exists: bool


@dataclass
class Command(Statement):
    """A statement that is a verb and a few values, such as PRINT or COMMIT."""

    verb: str
    args: list[Expr] = field(default_factory=list)
    name: Name = ()


@dataclass
class Assign(Statement):
    variable: str
    value: Expr


@dataclass
class Block(Statement):
    statements: list[Statement]


@dataclass
class If(Statement):
    branches: list[tuple[Expr, Statement]]
    otherwise: Statement | None


@dataclass
class While(Statement):
    condition: Expr
    body: Statement


@dataclass
class Try(Statement):
    body: Block
    handler: Block


@dataclass
class Argument:
    name: str
    value: Expr
    is_output: bool


@dataclass
class Execute(Statement):
    procedure: Name
    arguments: list[Argument]
    status_variable: str = ""


@dataclass
class Parameter:
    name: str
    type: Type
    default: Expr | None
    is_output: bool


@dataclass
class Batch:
    """What shares variables: the text between two GOs, or a procedure."""

    sql: str
    body: Block
    variables: dict[str, Type]
    tables: list[CreateTable]
    calls: list[Expr]
    parameters: list[Parameter] = field(default_factory=list)
    returns: Type | None = None
    repeats: int = 1
    typed_tables: dict[str, Name] = field(default_factory=dict)
    """The variables and parameters that are of a table type, each with the type's name."""
