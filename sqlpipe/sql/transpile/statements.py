"""Binds the statements that make and change tables."""

from collections.abc import Callable
from dataclasses import replace

from sqlglot import exp

from sqlpipe.spec.errors import SqlError
from sqlpipe.spec.tables import Column, Columns, Table, find_column
from sqlpipe.sql.transpile import oracle, parsing, tree
from sqlpipe.sql.transpile.binding import Binder, Source
from sqlpipe.sql.transpile.scope import Fields, Scope, distinct_names
from sqlpipe.sql.transpile.target import Target
from sqlpipe.sql.transpile.tree import NULL_TYPE, Node, Untranslatable
from sqlpipe.sql.transpile.typing import convert, convert_outputs, declared_type, outputs


class StatementBinder(Binder):
    def __init__(self, find: Callable[[Table], Source], target: Target, sql: str) -> None:
        super().__init__(find)
        self.target, self.sql = target, sql
        self.columns: Columns = ()
        """Of the query, or of the table that it makes."""
        self.changed: dict[Table, Source] = {}
        """The tables that the statement makes, alters or drops, as they then are."""

    def statement(self, node: Node) -> Node:
        if isinstance(node, tree.QUERIES):
            return self._result(node, self.sql)
        if node.args.get("returning"):
            raise tree.refuse("RETURNING", node.args["returning"])
        scope = Scope()
        self.ctes(node, scope)
        if bind := getattr(self, f"_{node.key}", None):
            bind(node, scope)
        return node

    def _result(self, node: Node, sql: str, *, is_stored: bool = False) -> Node:
        """A query whose columns have the names and types that DuckDB gives them."""
        try:
            query = self.query(node, Scope())
        except SqlError as error:
            if type(error) is SqlError and not error.message.startswith("there is no table"):
                self._explain(sql, error.position)
                raise Untranslatable(f"this query ({error.message})", position=error.position) from error
            raise
        found, true = outputs(query), oracle.describe(sql, self.tables)
        if len(found) != len(true) or any(a.type not in (b.type, NULL_TYPE) for a, b in zip(found, true, strict=True)):
            raise tree.refuse("a query whose types sqlpipe reads differently from DuckDB", query)
        names = distinct_names([each.name for each in true]) if is_stored else [each.name for each in true]
        self.columns = tuple(
            Column(name, each.type.replace(NULL_TYPE, "INTEGER")) for name, each in zip(names, true, strict=True)
        )
        convert_outputs(query, [each.type for each in self.columns])
        for branch in tree.branches(query):
            for field, name in zip(branch.expressions, names, strict=True):
                field.set("alias", tree.name(name))
                field.meta["output"] = True
        return query

    def _explain(self, sql: str, position: int | None) -> None:
        """Raises DuckDB's own account of what is wrong with a query, if it has one."""
        for table in map(tree.table_of, parsing.parse(sql).find_all(exp.Table)):
            if table.name and (columns := self.find(table).columns):
                self.tables[table] = columns
        try:
            oracle.describe(sql, self.tables)
        except SqlError as error:
            raise SqlError(error.message, position=position) from error

    def _create(self, node: Node, scope: Scope) -> None:
        kind = node.text("kind").upper()
        if kind == "SCHEMA":
            return
        if kind == "INDEX":
            self._index(node.this)
            return
        if kind not in ("TABLE", "VIEW"):
            raise tree.refuse(f"CREATE {kind}", node)
        listed = node.this if isinstance(node.this, exp.Schema) else None
        table = listed.this if listed else node.this
        written = tree.table_of(table)
        real, existing = Source(written, None) if node.find(exp.TemporaryProperty) else self.find(written)
        if node.expression:
            start = parsing.query_start(self.sql)
            padded = "\n" * self.sql.count("\n", 0, start) + self.sql[start:]
            node.set("expression", self._result(node.expression, padded, is_stored=True))
            if node.args.get("replace") and any(self.find(each).name == real for each in self.tables):
                raise tree.refuse(f"CREATE OR REPLACE {kind} from that very {kind.lower()}", node)
            names = [each.name for each in listed.expressions] if listed else []
            for field, name in zip(tree.branches(node.expression)[0].expressions, names, strict=False):
                field.set("alias", tree.name(name))
            self.columns = outputs(node.expression)
            node.set("this", table)
        elif listed:
            self.columns = tuple(
                Column(each.name, declared_type(each.args["kind"])) for each in listed.find_all(exp.ColumnDef)
            )
            self._definitions(listed.expressions, self.columns)
        tree.rename_table(table, real)
        self.changed[written] = Source(real, existing if existing and node.args.get("exists") else self.columns)

    def _definitions(self, items: list[Node], columns: Columns) -> None:
        scope, column = Scope(fields=Fields.of("", columns)), _finder(columns)
        for item in items:
            for key in item.find_all(exp.PrimaryKey, exp.Schema):
                key.set("expressions", [tree.name(column(each).name) for each in key.expressions])
            self.value(item, scope)
            if isinstance(item, exp.ColumnDef):
                kind = column(item).type
                item.set("this", tree.name(item.name))
                if (written := self.target.type_name(kind)) is None:
                    raise tree.refuse(f"the type {kind}", item)
                item.set("kind", exp.DataType(this=exp.DType.USERDEFINED, kind=written))
                for default in item.find_all(exp.DefaultColumnConstraint):
                    convert(default.this, kind)

    def _index(self, index: Node) -> None:
        columns = self.stored(index.args["table"])
        self.value(index.args["params"], Scope(fields=Fields.of("", columns)))

    def _drop(self, node: Node, scope: Scope) -> None:
        if (kind := node.text("kind").upper()) not in ("TABLE", "VIEW", "SCHEMA", "INDEX"):
            raise tree.refuse(f"DROP {kind}", node)
        for table in node.args["tables"] if kind in ("TABLE", "VIEW") else ():
            written = tree.table_of(table)
            self.changed[written] = Source(self.find(written).name, None)
            tree.rename_table(table, self.changed[written].name)

    def _truncatetable(self, node: Node, scope: Scope) -> None:
        for table in node.expressions:
            self.stored(table)

    def _alter(self, node: Node, scope: Scope) -> None:
        written = tree.table_of(node.this)
        real, columns = self.find(written).name, self.stored(node.this)
        for action in node.args["actions"]:
            if isinstance(action, exp.ColumnDef):
                if not find_column(columns, action.name):
                    columns = (*columns, Column(action.name, declared_type(action.args["kind"])))
                self._definitions([action], columns)
            elif isinstance(action, exp.RenameColumn):
                old, new = _finder(columns)(action.this), action.args["to"].name
                columns = tuple(replace(each, name=new) if each is old else each for each in columns)
                action.set("this", tree.name(old.name))
                action.set("to", tree.name(new))
            elif isinstance(action, exp.Drop) and action.text("kind").upper() == "COLUMN":
                for dropped in list(action.find_all(exp.Column)):
                    if old_column := find_column(columns, dropped.name):
                        columns = tuple(each for each in columns if each is not old_column)
                        dropped.replace(tree.name(old_column.name))
            elif isinstance(action, exp.AlterRename) and isinstance(real, Table):
                self.changed[written] = Source(real, None)
                written, real = written.beside(action.this.name), real.beside(action.this.name)
                action.set("this", tree.table(Table(real.name)))
            else:
                raise tree.refuse("this form of ALTER", node)
        self.changed[written] = Source(real, columns)

    def _insert(self, node: Node, scope: Scope) -> None:
        listed = node.this if isinstance(node.this, exp.Schema) else None
        table = listed.this if listed else node.this
        if node.args.get("alternative") or not node.expression or table.alias:
            raise tree.refuse("INSERT with OR REPLACE, OR IGNORE, DEFAULT VALUES or an alias", node)
        label, stored = table.name, self.stored(table)
        column = _finder(stored)
        columns = tuple(map(column, listed.expressions)) if listed else stored
        if isinstance(rows := node.expression, exp.Values):
            for row in rows.expressions:
                self._row(row, columns, scope)
        else:
            node.set("expression", rows := self.query(rows, scope))
            if node.args.pop("by_name", None):
                columns = tuple(column(tree.name(each.name)) for each in outputs(rows))
            _check_count(len(outputs(rows)), columns, node)
            convert_outputs(rows, [each.type for each in columns])
        node.set("this", exp.Schema(this=table, expressions=[tree.name(each.name) for each in columns]))
        if conflict := node.args.get("conflict"):
            keys = conflict.args.get("conflict_keys") or ()
            conflict.set("conflict_keys", [tree.name(column(key.this).name) for key in keys])
            scope.fields = scope.sources[label.lower()] = Fields.of(table.name, stored)
            scope.sources["excluded"] = Fields.of("excluded", stored)
            self._assign(conflict, stored, scope)
            self._clauses(conflict, scope, "where")

    def _row(self, row: Node, columns: Columns, scope: Scope) -> None:
        _check_count(len(row.expressions), columns, row)
        pairs = zip(row.expressions, columns, strict=True)
        row.set("expressions", [self._stored_value(value, column, scope) for value, column in pairs])

    def _stored_value(self, value: Node, column: Column, scope: Scope) -> Node:
        if isinstance(value, exp.Column | exp.Var) and value.sql().upper() == "DEFAULT":
            return exp.Var(this="DEFAULT")
        parent, holder = value.parent, exp.Paren(this=value)
        holder.parent = parent  # For an error's position. To replace an item of a list would walk the list.
        self.value(holder, scope)
        convert(holder.this, column.type)
        return tree.grouped(holder.this)

    def _assign(self, update: Node, columns: Columns, scope: Scope) -> None:
        find = _finder(columns)
        for assignment in update.expressions:
            if not isinstance(assignment, exp.EQ) or not isinstance(assignment.this, exp.Column):
                raise tree.refuse("this form of SET", assignment)
            column = find(assignment.this)
            assignment.set("this", tree.column("", column))
            assignment.set("expression", self._stored_value(assignment.expression, column, scope))

    def _clauses(self, node: Node, scope: Scope, *keys: str) -> None:
        for clause in filter(None, map(node.args.get, keys)):
            self.value(clause, scope)

    def _also(self, node: Node, scope: Scope) -> Fields:
        """Binds one more source of a statement, with its joins."""
        found = Fields()

        def bind(written: Node) -> Node:
            nonlocal found
            joins = written.args.pop("joins", None)
            bound, fields = self.source(written, scope)
            bound.set("joins", joins)
            found = self.joins(bound, fields, scope)
            return bound

        tree.swap(node, bind)
        scope.fields = scope.fields.then(found)
        return found

    def _update(self, node: Node, scope: Scope) -> None:
        self._also(node.this, scope)
        if other := node.args.get("from_"):
            self._also(other.this, scope)
        self._assign(node, node.this.meta["columns"], scope)
        self._clauses(node, scope, "where")

    def _delete(self, node: Node, scope: Scope) -> None:
        for source in [node.this, *(node.args.get("using") or ())]:
            self._also(source, scope)
        self._clauses(node, scope, "where")

    def _merge(self, node: Node, scope: Scope) -> None:
        old, new = self._also(node.this, scope), self._also(node.args["using"], scope)
        columns = node.this.meta["columns"]
        self._clauses(node, scope, "on")
        if keys := node.args.pop("using_cond", None):
            pairs = ([Scope(fields=side).find(exp.Column(this=key)).copy() for side in (old, new)] for key in keys)
            node.set("on", tree.both(*(exp.EQ(this=one, expression=other) for one, other in pairs)))
        for when in node.args["whens"].expressions:
            action = when.args["then"]
            scope.fields = old.then(new) if when.args.get("matched") else old if when.args.get("source") else new
            self._clauses(when, scope, "condition")
            if isinstance(action, exp.Update):
                if not action.args.get("expressions") or not isinstance(action.args["expressions"], list):
                    _check_count(len(new), columns, when)
                    sets = [
                        exp.EQ(this=tree.column("", c), expression=f.value.copy())
                        for c, f in zip(columns, new, strict=True)
                    ]
                    action.set("expressions", sets)
                self._assign(action, columns, scope)
            elif isinstance(action, exp.Insert):
                self._merge_insert(action, columns, new, scope)

    def _merge_insert(self, action: Node, columns: Columns, new: Fields, scope: Scope) -> None:
        listed = action.this.expressions if isinstance(action.this, exp.Tuple) else []
        if listed and isinstance(listed[0], exp.Alias):  # BY NAME
            listed = [tree.name(each.name) for each in new] if listed[0].alias.lower() == "name" else []
        chosen = tuple(map(_finder(columns), listed)) or columns
        action.set("this", exp.Tuple(expressions=[tree.name(each.name) for each in chosen]))
        if not action.expression:
            action.set("expression", exp.Tuple(expressions=[each.value.copy() for each in new]))
        self._row(action.expression, chosen, scope)


def _finder(columns: Columns) -> Callable[[Node], Column]:
    """Gives the column of exactly a name, or else of that name in another case."""
    exact, folded = {each.name: each for each in columns}, {each.name.lower(): each for each in reversed(columns)}

    def find(written: Node) -> Column:
        if (column := exact.get(written.name) or folded.get(written.name.lower())) is None:
            raise SqlError(f"there is no column '{written.name}'", position=tree.position(written))
        return column

    return find


def _check_count(count: int, columns: Columns, node: Node) -> None:
    if count != len(columns):
        raise SqlError(f"there are {count} values for {len(columns)} columns", position=tree.position(node))
