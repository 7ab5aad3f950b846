"""The grammar of statements that read and change rows."""

from abc import abstractmethod

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.syntax.queries import QueryParser
from sqlpipe.connections.tsql.syntax.statements import Action, Data, Execute, Insert, Merge, Modify, Output, Read
from sqlpipe.connections.tsql.syntax.tree import Expr, Named, Query


class ChangeParser(QueryParser):
    @abstractmethod
    def execute(self) -> Execute: ...

    def data(self) -> Data:
        ctes = self.ctes()
        readers = {"INSERT": self._insert, "UPDATE": self._update, "DELETE": self._delete, "MERGE": self._merge}
        statement = readers[verb]() if (verb := self.take_any(*readers)) else Read(self.query())
        statement.ctes = ctes
        if self.take("OPTION"):
            start = self.index
            if "MAXRECURSION" in (words := self.skip_enclosed()):
                end, self.index = self.index, start + words.index("MAXRECURSION") + 2
                statement.max_recursion, self.index = self.integer(), end
        return statement

    def _insert(self) -> Data:
        top = self.top()
        self.take("INTO")
        table = self.table_name()
        self.hints()
        columns, outputs = self.column_names(), self._outputs()
        self.hints()
        rows: Query | list[list[Expr]] | Execute
        if self.take("DEFAULT", "VALUES"):
            rows = [[]]
        elif self.take_any("EXEC", "EXECUTE"):
            rows = self.execute()
        else:
            rows = self.rows() if self.take("VALUES") else self.query()
        return Insert(table, columns, rows, outputs, top)

    def _update(self) -> Data:
        top, table = self.top(), self.table_name()
        self.hints()
        action, outputs = self._settings(), self._outputs()
        return Modify(table, action, self.sources(), self.where(), outputs, top)

    def _delete(self) -> Data:
        top = self.top()
        self.take("FROM")
        table = self.table_name()
        self.hints()
        outputs = self._outputs()
        return Modify(table, Action("DELETE"), self.sources(), self.where(), outputs, top)

    def _settings(self) -> Action:
        def setting() -> tuple[str, Expr]:
            if self.peek().kind == "variable":
                raise refuse("setting a variable in an UPDATE", self.here)
            column = Expr("column", self.here, name=self.dotted())
            return column.name[-1], self.assigned(column)

        self.need("SET")
        settings = self.listed(setting)
        return Action("UPDATE", [name for name, _ in settings], [value for _, value in settings])

    def _merge(self) -> Data:
        if self.at("TOP"):
            raise refuse("MERGE TOP", self.here)
        self.take("INTO")
        at, table = self.here, self.table_name()
        self.hints()
        target = Named(table, self.alias(), at)
        self.need("USING")
        source = self.source()
        self.need("ON")
        on, actions = self.condition(), [self._action()]
        while self.at("WHEN"):
            actions.append(self._action())
        return Merge(target, source, on, actions, self._outputs())

    def _action(self) -> Action:
        self.need("WHEN")
        when = "TARGET" if self.take("NOT") else "MATCHED"
        self.need("MATCHED")
        if when == "TARGET" and self.take("BY"):
            when = self.take_any("SOURCE", "TARGET")
        condition = self.condition() if self.take("AND") else None
        self.need("THEN")
        if when == "TARGET":
            self.need("INSERT")
            action = Action("INSERT", self.column_names())
            if not self.take("DEFAULT", "VALUES"):
                self.need("VALUES")
                action.values = self.enclosed(self.value)
        elif self.take("DELETE"):
            action = Action("DELETE")
        else:
            self.need("UPDATE")
            action = self._settings()
        action.when, action.condition = when, condition
        return action

    def _outputs(self) -> list[Output]:
        outputs = []
        while self.take("OUTPUT"):
            items = self.listed(self.item)
            into = self.table_name() if self.take("INTO") else ()
            outputs.append(Output(items, into, self.column_names() if into else []))
        return outputs
