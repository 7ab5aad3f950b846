"""The grammar of CREATE, ALTER and DROP. How rows are stored and indexed is read and left out."""

from dataclasses import replace

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.syntax.changes import ChangeParser
from sqlpipe.connections.tsql.syntax.statements import (
    AddToTable,
    AlterColumn,
    ColumnDefinition,
    Command,
    Constraint,
    CreateRoutine,
    CreateTable,
    CreateView,
    Drop,
    DropFromTable,
    Read,
    Statement,
)
from sqlpipe.connections.tsql.syntax.tree import Name
from sqlpipe.connections.tsql.types import NULL

_CONSTRAINTS = ("CONSTRAINT", "PRIMARY", "UNIQUE", "FOREIGN", "REFERENCES", "CHECK", "DEFAULT", "INDEX")
_INDEX_KINDS = ("CLUSTERED", "NONCLUSTERED", "COLUMNSTORE")


class DefinitionParser(ChangeParser):
    def definition(self) -> Statement:
        at, verb = self.here, self.next().key
        if verb == "DROP":
            return self._drop(at)
        replaces = verb == "ALTER" or self.take("OR", "ALTER")
        if self.take("TABLE"):
            return self._alter_table(self.dotted()) if replaces else self.table(self.dotted())
        if self.take("VIEW"):
            return self._view(replaces)
        if kind := self.take_any("PROC", "PROCEDURE", "FUNCTION", "TRIGGER"):
            name, table = self.dotted(), self.dotted() if self.take("ON") else ()
            self.index = len(self.tokens) - 1
            return CreateRoutine(
                "PROCEDURE" if kind == "PROC" else kind, name, self.sql[at : self.here], replaces, table
            )
        if verb == "CREATE" and self.take("TYPE"):
            name = self.dotted()
            if not self.take("AS", "TABLE"):
                raise refuse("a type that is not a table", at)
            self.table(name)
            return CreateRoutine("TYPE", name, self.sql[at : self.here], False, ())
        if verb == "CREATE" and self.take("SCHEMA"):
            schema = Command("CREATE SCHEMA", name=(self.name(),))
            if self.take("AUTHORIZATION"):
                self.name()
            return schema
        if verb == "CREATE" and self.peek().key in ("UNIQUE", "INDEX", *_INDEX_KINDS):
            return self._index()
        raise refuse(f"{verb} {self.peek().text.upper()}", at)

    def table(self, name: Name) -> CreateTable:
        if self.at("AS") or self.at("WITH"):
            raise refuse("CREATE TABLE AS", self.here, "Write SELECT ... INTO.")
        self.need("(")
        table = CreateTable(name, *self._elements())
        self.need(")")
        self._storage()
        return table

    def _elements(self) -> tuple[list[ColumnDefinition], list[Constraint]]:
        columns: list[ColumnDefinition] = []
        constraints: list[Constraint] = []
        while not self.at(")"):
            if self.at("PERIOD", "FOR"):
                raise refuse("a system-versioned table", self.here)
            if self.peek().key in _CONSTRAINTS:
                constraints.append(self._constraint([]))
            else:
                columns.append(self._column(constraints))
            if not self.take(",") and self.peek().key not in _CONSTRAINTS:
                break
        return columns, constraints

    def _column(self, constraints: list[Constraint]) -> ColumnDefinition:
        column = ColumnDefinition(self.name(), NULL)
        if self.take("AS"):
            column.computed = self.value()
        else:
            column.type = self.type()
        while True:
            if self.take("COLLATE"):
                column.type = replace(column.type, collation=self.name().lower())
            elif self.take("IDENTITY"):
                seed, step, *_ = [*self.enclosed(self.integer), 1] if self.at("(") else (1, 1)
                column.identity, column.nullable = (seed, step), False
            elif self.take("NOT", "NULL"):
                column.nullable = False
            elif self.take("WITH", "VALUES"):
                column.fills = True
            elif self.peek().key in _CONSTRAINTS:
                if (constraint := self._constraint([column.name])).kind == "DEFAULT":
                    column.default = constraint.expression
                constraints.append(constraint)
            elif self.peek().key in ("GENERATED", "MASKED", "ENCRYPTED", "FILESTREAM"):
                raise refuse(f"a {self.peek().key} column", self.here)
            elif not (self.take_any("NULL", "PERSISTED", "SPARSE", "ROWGUIDCOL") or self._take_replication()):
                return column

    def _take_replication(self) -> bool:
        return self.take("NOT", "FOR", "REPLICATION")

    def _constraint(self, columns: list[str]) -> Constraint:
        name = self.name() if self.take("CONSTRAINT") else ""
        if self.take("DEFAULT"):
            value = self.value()
            return Constraint("DEFAULT", name, [self.name()] if self.take("FOR") else columns, value)
        if self.take("CHECK"):
            self._take_replication()
            return Constraint("CHECK", name, columns, self.enclosed(self.condition)[0])
        if self.take("FOREIGN", "KEY") or self.at("REFERENCES"):
            return self._foreign_key(name)
        if self.take("INDEX"):
            name, kind = self.name(), "UNIQUE" if self.take("UNIQUE") else "INDEX"
        elif self.take("UNIQUE"):
            kind = "UNIQUE"
        else:
            self.need("PRIMARY", "KEY")
            kind = "PRIMARY KEY"
        return self._key(Constraint(kind, name, columns))

    def _foreign_key(self, name: str) -> Constraint:
        columns = self.column_names()
        self.need("REFERENCES")
        key = Constraint("FOREIGN KEY", name, columns, references=self.dotted())
        self.column_names()
        while self.take("ON"):
            verb = self.next().key
            if not self.take("NO", "ACTION"):
                self.take("SET")
                self.next()
                key.cascades.append(verb)
        self._take_replication()
        return key

    def _key(self, key: Constraint) -> Constraint:
        while self.take_any(*_INDEX_KINDS):
            pass
        if self.at("("):
            key.columns = self.enclosed(lambda: (self.name(), self.take_any("ASC", "DESC"))[0])
        if self.take("INCLUDE"):
            self.skip_enclosed()
        if self.take("NOT", "ENFORCED"):
            key.kind = "INDEX"
        key.expression = self.where()
        self._storage()
        return key

    def _storage(self) -> None:
        while True:
            at = self.here
            if self.at("WITH", "("):
                self.next()
                words = " ".join(self.skip_enclosed())
                for option in ("IGNORE_DUP_KEY = ON", "SYSTEM_VERSIONING = ON"):
                    if option in words:
                        raise refuse(option, at)
            elif self.take("WITH", "FILLFACTOR", "="):
                self.integer()
            elif self.take_any("ON", "TEXTIMAGE_ON"):
                self.next()
                self.column_names()
            else:
                return

    def _index(self) -> Statement:
        kind = "UNIQUE" if self.take("UNIQUE") else "INDEX"
        while self.take_any(*_INDEX_KINDS):
            pass
        self.need("INDEX")
        name = self.name()
        self.need("ON")
        return AddToTable(self.dotted(), [], [self._key(Constraint(kind, name))])

    def _alter_table(self, table: Name) -> Statement:
        at = self.here
        if self.take("WITH"):
            self.take_any("CHECK", "NOCHECK")
        if self.take("ADD"):
            return AddToTable(table, *self._elements())
        if self.take("ALTER", "COLUMN"):
            return AlterColumn(table, self._column([]))
        if self.take("DROP"):
            kind = self.take_any("COLUMN", "CONSTRAINT") or "CONSTRAINT"
            if_exists = self.take("IF", "EXISTS")
            return DropFromTable(table, kind, self.listed(self.name), if_exists)
        if self.take("CHECK", "CONSTRAINT") or self.take("NOCHECK", "CONSTRAINT"):
            self.listed(self.next)
            return Statement()
        raise refuse(f"ALTER TABLE ... {self.peek().text.upper()}", at)

    def _view(self, replaces: bool) -> Statement:
        name, columns = self.dotted(), self.column_names()
        if self.take("WITH"):
            self.listed(self.name)
        self.need("AS")
        self.tables_read = []
        if not isinstance(read := self.data(), Read):
            raise self.expected("a SELECT in the view")
        self.take("WITH", "CHECK", "OPTION")
        return CreateView(name, columns, read, replaces, self.tables_read[:])

    def _drop(self, at: int) -> Statement:
        kind = self.take_any("TABLE", "VIEW", "PROC", "PROCEDURE", "FUNCTION", "TRIGGER", "SCHEMA", "INDEX", "TYPE")
        if not kind:
            raise refuse(f"DROP {self.peek().text.upper()}", at)
        if_exists, names = self.take("IF", "EXISTS"), self.listed(self.dotted)
        if kind == "INDEX":
            table = self.dotted() if self.take("ON") else names[0][:-1]
            self._storage()
            return DropFromTable(table, "CONSTRAINT", [names[0][-1]], if_exists)
        return Drop("PROCEDURE" if kind == "PROC" else kind, names, if_exists)
