"""The grammar of batches: statements with or without semicolons, and control flow."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

from sqlpipe.connections.tsql.errors import Rejection, refuse
from sqlpipe.connections.tsql.syntax.definitions import DefinitionParser
from sqlpipe.connections.tsql.syntax.statements import (
    Argument,
    Assign,
    Batch,
    Block,
    Command,
    CreateTable,
    Execute,
    If,
    Parameter,
    Statement,
    Try,
    While,
)
from sqlpipe.connections.tsql.syntax.tokens import Token, tokenize
from sqlpipe.connections.tsql.syntax.tree import Expr, Name
from sqlpipe.connections.tsql.types import NULL

_STARTS_DATA = ("SELECT", "WITH", "(", "INSERT", "UPDATE", "DELETE", "MERGE")
_DEFINED = ("TABLE", "VIEW", "PROC", "PROCEDURE", "FUNCTION", "TRIGGER", "SCHEMA", "TYPE", "OR")
_STARTS_CURSOR = ("OPEN", "FETCH", "CLOSE", "DEALLOCATE")
_REFUSED = {"GOTO", "SAVE", "DBCC", "BULK", "BACKUP", "RESTORE", "GRANT", "DENY", "REVOKE", "KILL", "COPY", "RENAME"}
_REFUSED |= {"REVERT", "RECONFIGURE", "CHECKPOINT", "ENABLE", "DISABLE", "WAITFOR"}
# Each option, and the values under which SQL Server behaves as the stand-in does.
_OPTIONS = {
    **dict.fromkeys(("NOCOUNT", "XACT_ABORT", "ARITHABORT", "ANSI_PADDING", "QUOTED_IDENTIFIER"), ("ON", "OFF")),
    **dict.fromkeys(("ANSI_NULLS", "ANSI_WARNINGS", "CONCAT_NULL_YIELDS_NULL", "ANSI_NULL_DFLT_ON"), ("ON",)),
    **dict.fromkeys(("NUMERIC_ROUNDABORT", "IMPLICIT_TRANSACTIONS", "NOEXEC", "FMTONLY"), ("OFF",)),
    "DATEFORMAT": ("MDY",),
    "LANGUAGE": ("US_ENGLISH", "ENGLISH"),
    "ROWCOUNT": ("0",),
}


def split(sql: str) -> list[list[Token]]:
    """The tokens of each batch that has any."""
    batches: list[list[Token]] = [[]]
    for token in tokenize(sql):
        batches[-1].append(token)
        if token.kind == "end":
            batches.append([])
    return [batch for batch in batches if len(batch) > 1]


def parse(sql: str) -> list[Batch]:
    with quoting(sql):
        return [Parser(sql, tokens).batch() for tokens in split(sql)]


@contextmanager
def quoting(sql: str) -> Iterator[None]:
    """Gives a rejection the text that its position is in."""
    try:
        yield
    except Rejection as error:
        error.sql = error.sql or sql
        raise


class Parser(DefinitionParser):
    def __init__(self, sql: str, tokens: list[Token]) -> None:
        super().__init__(sql, tokens)
        self.tables: list[CreateTable] = []
        self.typed_tables: dict[str, Name] = {}
        self._loops = 0

    def batch(self) -> Batch:
        statements: list[Statement] = []
        if self.at_name() and (self.peek(1).key == "." or self.peek().text.lower().startswith(("sp", "usp"))):
            # A batch may begin with a procedure's name alone.
            statements.append(self.execute())
        while self.peek().kind != "end":
            statements.append(self.statement())
        repeats = int(self.peek().text or 1)
        batch = Batch(self.sql, Block(statements), self.variables, self.tables, self.calls)
        return replace(batch, repeats=repeats, typed_tables=self.typed_tables)

    def what_is_readable(self) -> tuple[Batch, list[tuple[Name, Rejection]]]:
        """The statements that can be read; and for each other, why not, and the name of what it would define."""
        statements, rejections = list[Statement](), []
        while self.peek().kind != "end":
            start, self.depth, self._loops = self.index, 0, 0
            try:
                statements.append(self.statement())
            except Rejection as rejection:
                reached, self.index, name = self.index, start, Name()
                if (self.take("CREATE", "TABLE") or self.take("CREATE", "VIEW")) and self.at_name():
                    name = self.dotted()
                rejections.append((name, rejection))
                self.index = max(reached, start + 1)
                while self.peek().kind != "end" and not self._at_definition():
                    self.index += 1
        return Batch(self.sql, Block(statements), self.variables, self.tables, self.calls), rejections

    def _at_definition(self) -> bool:
        return self.peek().key in ("CREATE", "ALTER") and self.peek(1).key in _DEFINED

    def routine(self) -> Batch:
        """Reads a whole CREATE PROCEDURE or CREATE FUNCTION."""
        while not self.take_any("PROC", "PROCEDURE", "FUNCTION"):
            self.next()
        self.dotted()
        is_enclosed = self.take("(")
        parameters = self.listed(self._parameter) if self.peek().kind == "variable" else []
        if is_enclosed:
            self.need(")")
        is_function = self.take("RETURNS")
        if self.peek().kind == "variable":
            raise refuse("a table function with several statements", self.here)
        if is_function and self.typed_tables:
            raise refuse("a function that takes a table", self.here)
        returns = self.type() if is_function and not self.take("TABLE") else None
        if self.take("WITH"):
            if self.at("RETURNS", "NULL"):
                raise refuse("RETURNS NULL ON NULL INPUT", self.here)
            self.listed(lambda: (self.take("EXECUTE", "AS") or self.take("EXEC", "AS"), self.next()))
        if not self.take("AS") and not is_function:
            raise self.expected("AS")
        if is_function and not returns:
            self.need("RETURN")
            if self.at("WITH") or self.at("(", "WITH"):
                raise refuse("WITH in a table function", self.here)
        if is_function and self.peek().key not in (("BEGIN",) if returns else ("SELECT", "(")):
            raise self.expected("the function's body")
        return replace(self.batch(), parameters=parameters, returns=returns)

    def table_type(self, variable: str) -> CreateTable:
        """Reads a whole CREATE TYPE, as the table of a variable."""
        while not self.take("AS", "TABLE"):
            self.next()
        return self.table((variable,))

    def _take_table_type(self, variable: str) -> bool:
        """A type with a schema, or one that is READONLY, can only be a table type here."""
        start, name = self.index, self.dotted() if self.at_name() else ()
        if self.take("READONLY") or (len(name) > 1 and name[0].lower() != "sys"):
            self.typed_tables[variable] = name
            return True
        self.index = start
        return False

    def _parameter(self) -> Parameter:
        name = self._new_variable()
        if self._take_table_type(name):
            return Parameter(name, NULL, None, False)
        self.variables[name] = kind = self.type()
        self.take("NULL")
        default = self._argument_value() if self.take("=") else None
        return Parameter(name, kind, default, bool(self.take_any("OUT", "OUTPUT")))

    def statement(self) -> Statement:
        while self.take(";"):
            if self.at("END") or self.peek().kind == "end":
                return Statement()
        at = self.here
        with self.nested():
            statement = self._statement(at, self.peek().key)
        statement.at = at
        while self.take(";"):
            pass
        return statement

    def _statement(self, at: int, key: str) -> Statement:
        readers: dict[str, Callable[[], Statement]] = {
            "BEGIN": self._begin,
            "IF": self._if,
            "WHILE": self._while,
            "DECLARE": lambda: Block(self.listed(self._declaration)),
            "SET": self._set,
            "EXEC": self.execute,
            "EXECUTE": self.execute,
            "RAISERROR": self._raiserror,
            "PRINT": lambda: Command(key, [self.value()]),
            "USE": lambda: Command(key, name=(self.name(),)),
            "THROW": lambda: Command(key, self.listed(self.value) if self._at_value() else []),
            "RETURN": lambda: Command(key, [self.value()] if self._at_value() else []),
            "COMMIT": lambda: self._transaction(key),
            "ROLLBACK": lambda: self._transaction(key),
        }
        if self.take("UPDATE", "STATISTICS"):
            self.dotted()
            return Statement()
        if key in _STARTS_DATA:
            return self.data()
        if key in ("CREATE", "ALTER", "DROP"):
            return self.definition()
        if self.take_any(*readers):
            return readers[key]()
        if self.take("TRUNCATE", "TABLE"):
            return Command("TRUNCATE", name=self.dotted())
        if self.take("WAITFOR", "DELAY"):
            return Command("WAITFOR", [self.value()])
        if self._loops and self.take_any("BREAK", "CONTINUE"):
            return Command(key)
        if key in _STARTS_CURSOR:
            raise refuse(f"a cursor ({key})", at)
        if key in _REFUSED:
            raise refuse(key, at)
        if ":" in (key, self.peek(1).key):
            raise refuse("a SQLCMD command" if key == ":" else "a label for GOTO", at)
        raise self.expected("a statement")

    def _at_value(self) -> bool:
        is_call = self.at_name() and self.peek(1).key == "("
        is_literal = self.peek().kind in ("number", "variable", "string", "nstring")
        return is_literal or is_call or self.peek().key in ("(", "-", "+", "CASE", "NULL")

    def _block(self, *closer: str) -> Block:
        statements = []
        while not self.at("END") and self.peek().kind != "end":
            statements.append(self.statement())
        self.need("END", *closer)
        return Block(statements)

    def _begin(self) -> Statement:
        if self.peek().key in ("TRAN", "TRANSACTION"):
            return self._transaction("BEGIN")
        if not self.take("TRY"):
            return self._block()
        body = self._block("TRY")
        self.take(";")
        self.need("BEGIN", "CATCH")
        return Try(body, self._block("CATCH"))

    def _transaction(self, verb: str) -> Statement:
        is_named = self.take_any("TRAN", "TRANSACTION", "WORK").startswith("TRAN")
        if is_named and (self.peek().kind == "variable" or (self.at_name() and not self.at("THROW"))):
            self.next()
        return Command(verb)

    def _if(self) -> Statement:
        branches = [(self.condition(), self.statement())]
        while self.take("ELSE", "IF"):
            branches.append((self.condition(), self.statement()))
        return If(branches, self.statement() if self.take("ELSE") else None)

    def _while(self) -> Statement:
        self._loops += 1
        loop = While(self.condition(), self.statement())
        self._loops -= 1
        return loop

    def _new_variable(self) -> str:
        if self.peek().kind != "variable":
            raise refuse("a cursor", self.here, "Use a WHILE loop, or one statement over all the rows.")
        if (name := self.peek().text.lower()) in self.variables:
            raise Rejection(f"the variable {name} is declared twice in this batch", self.sql, self.here)
        self.next()
        self.take("AS")
        return name

    def _declaration(self) -> Statement:
        at, name = self.here, self._new_variable()
        if self.take("TABLE"):
            self.tables.append(self.table((name,)))
            return Statement()
        if self._take_table_type(name):
            return Statement()
        self.variables[name] = self.type()
        return Assign(name, self.value(), at=at) if self.take("=") else Statement()

    def _set(self) -> Statement:
        at = self.here
        if self.peek().kind == "variable":
            variable = self.variable()
            return Assign(variable, self.assigned(Expr("variable", at, variable)))
        if self.take("IDENTITY_INSERT"):
            table = self.dotted()
            return Command(f"IDENTITY_INSERT {self.take_any('ON', 'OFF') or 'OFF'}", name=table)
        if self.take("DATEFIRST"):
            return Command("DATEFIRST", [self.value()])
        if self.take("TRANSACTION", "ISOLATION", "LEVEL"):
            self.take_any("READ", "REPEATABLE")
            self.next()
        elif self.take_any("LOCK_TIMEOUT", "DEADLOCK_PRIORITY", "TEXTSIZE"):
            self.value()
        else:
            options, value = self.listed(self.next), self.next().text.upper()
            if unknown := [option.key for option in options if value not in _OPTIONS.get(option.key, ())]:
                raise refuse(f"SET {unknown[0]} {value}", at)
        return Statement()

    def _raiserror(self) -> Statement:
        args = self.enclosed(self.value)
        if len(args) < 3:
            raise self.expected("a message, a severity and a state for RAISERROR")
        if self.at("WITH") and self.peek(1).key in ("NOWAIT", "LOG", "SETERROR"):
            self.next()
            self.listed(self.next)
        return Command("RAISERROR", args)

    def execute(self) -> Execute:
        at, status = self.here, ""
        if self.at("(") and self.peek(2).key == ")" and self.peek(1).text.upper().split()[:2] == ["CREATE", "SCHEMA"]:
            # CREATE SCHEMA must begin a batch, so this fixed text is the only way to put it under an IF.
            return self._create_schema(self.enclosed(self.next)[0])
        if self.peek().kind == "variable" and self.peek(1).key == "=":
            status = self.variable()
            self.next()
        if self.at("AS"):
            raise refuse("EXECUTE AS", at)
        if not self.at_name() or (name := self.dotted())[-1].lower() == "sp_executesql":
            raise refuse("dynamic SQL (EXEC of text, or sp_executesql)", at)
        has_arguments = self._at_value() or self.at("DEFAULT") or self.peek().kind in ("binary", "name")
        has_arguments |= self.at_name() and not self.at("THROW")
        arguments = self.listed(self._argument) if has_arguments and not self.at("(") else []
        self.take("WITH", "RECOMPILE")
        return Execute(name, arguments, status, at=at)

    def _create_schema(self, text: Token) -> Execute:
        inner = Parser(text.text, tokenize(text.text))
        schema = inner.statement()
        if not isinstance(schema, Command) or inner.peek().kind != "end":
            raise refuse("dynamic SQL (EXEC of text, or sp_executesql)", text.start)
        return Execute(("create schema",), [Argument("", Expr("string", text.start, schema.name[0]), False)])

    def _argument(self) -> Argument:
        name = ""
        if self.peek().kind == "variable" and self.peek(1).key == "=":
            name = self.next().text.lower()
            self.next()
        value = self._argument_value()
        return Argument(name, value, value.kind == "variable" and bool(self.take_any("OUT", "OUTPUT")))

    def _argument_value(self) -> Expr:
        """A bare word is text here."""
        if self.peek().kind == "variable" and self.peek().text.lower() in self.typed_tables:
            return Expr("table", self.here, self.next().text.lower())
        is_word = self.at_name() and self.peek(1).key != "("
        return Expr("nstring", self.here, self.name()) if is_word else self.value()
