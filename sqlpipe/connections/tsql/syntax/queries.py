"""The grammar of SELECT."""

from sqlpipe.connections.tsql.errors import refuse
from sqlpipe.connections.tsql.syntax.expressions import ExpressionParser
from sqlpipe.connections.tsql.syntax.tree import (
    Body,
    Compound,
    Cte,
    Derived,
    Expr,
    Item,
    Join,
    Joined,
    JsonColumn,
    Name,
    Named,
    Pivot,
    Query,
    Select,
    Source,
    TableFunction,
    Top,
    Window,
)

ASSIGNMENTS = ("=", "+=", "-=", "*=", "/=", "%=", "&=", "|=", "^=")
_TEXTS = ("string", "nstring")
_LOCK_HINTS = ("NOLOCK", "READUNCOMMITTED", "UPDLOCK", "HOLDLOCK", "ROWLOCK", "TABLOCK", "TABLOCKX")


class QueryParser(ExpressionParser):
    def ctes(self) -> list[Cte]:
        def cte() -> Cte:
            name, columns = self.name(), self.column_names()
            self.need("AS")
            return Cte(name, columns, self.subquery())

        return self.listed(cte) if self.take("WITH") else []

    def column_names(self) -> list[str]:
        return self.enclosed(lambda: self.dotted()[-1]) if self.at("(") and not self.at_subquery() else []

    def query(self) -> Query:
        with self.nested():
            first, rest = self._intersection(), []
            while word := self.take_any("UNION", "EXCEPT"):
                rest.append(("UNION ALL" if word == "UNION" and self.take("ALL") else word, self._intersection()))
            query = Query(Compound(first, rest) if rest else first, self.order())
            if query.order and self.take("OFFSET"):
                query.offset = self._row_count()
                if self.take("FETCH", "NEXT") or self.take("FETCH", "FIRST"):
                    query.fetch = self._row_count()
                    self.need("ONLY")
            if self.at("FOR", "XML", "PATH", "(") and self.peek(4).text == "":
                self.index += 5
                self.need(")")
                query.as_xml_text = True
                query.is_xml_read_back = self.at(",", "TYPE", ")", ".", "VALUE", "(") and self.take(",", "TYPE")
                if self.at(","):
                    raise refuse("this option of FOR XML", self.here)
            elif self.at("FOR"):
                raise refuse(f"FOR {self.peek(1).key}", self.here)
            return query

    def _row_count(self) -> Expr:
        count = self.value()
        if not self.take("ROW"):
            self.need("ROWS")
        return count

    def _intersection(self) -> Body:
        first, rest = self._select(), []
        while self.take("INTERSECT"):
            rest.append(("INTERSECT", self._select()))
        return Compound(first, rest) if rest else first

    def _select(self) -> Body:
        if self.at("("):
            return self.subquery()
        self.need("SELECT")
        distinct, top = self.take_any("DISTINCT", "ALL") == "DISTINCT", self.top()
        select = Select(self.listed(self.item), distinct, top)
        select.into = self.dotted() if self.take("INTO") else ()
        select.sources, select.where = self.sources(), self.where()
        if self.take("GROUP", "BY"):
            select.group = self.listed(self._grouping)
            if self.at("WITH", "ROLLUP") or self.at("WITH", "CUBE"):
                select.group = [Expr("sets", self.next().start, self.next().key, select.group)]
        select.having = self.condition() if self.take("HAVING") else None
        if self._at_windows():
            self._apply_windows(select)
        return select

    def _at_windows(self) -> bool:
        return self.at("WINDOW") and self.peek(2).key == "AS"

    def _apply_windows(self, select: Select) -> None:
        def definition() -> tuple[str, Window]:
            name = self.name().lower()
            self.need("AS")
            return name, self.window()

        self.need("WINDOW")
        named = dict(self.listed(definition))
        for over in [node.over for item in select.items for node in item.value.walk() if node.over]:
            unused = dict(named)
            while base := unused.pop(over.base, None):
                over.partition, over.order = over.partition or base.partition, over.order or base.order
                over.frame, over.base = over.frame or base.frame, base.base

    def _grouping(self) -> Expr:
        at = self.here
        if self.take("GROUPING", "SETS"):
            return Expr("sets", at, "GROUPING SETS", self.enclosed(self._grouping_set))
        if self.at("ROLLUP", "(") or self.at("CUBE", "("):
            return Expr("sets", at, self.next().key, self.enclosed(self._grouping_set))
        return Expr("sets", at) if self.take("(", ")") else self.value()

    def _grouping_set(self) -> Expr:
        with self.nested():
            if self.at("(") and not self.at("(", ")"):
                return Expr("sets", self.here, "", self.enclosed(self.value))
            return self._grouping()

    def top(self) -> Top | None:
        if not self.take("TOP"):
            return None
        if self.at_subquery():
            count = Expr("subquery", self.here, query=self.subquery())
        else:
            count = self.enclosed(self.value)[0] if self.at("(") else Expr("number", self.here, str(self.integer()))
        return Top(count, self.take("PERCENT"), self.take("WITH", "TIES"))

    def where(self) -> Expr | None:
        if self.at("WHERE", "CURRENT", "OF"):
            raise refuse("a cursor", self.here)
        return self.condition() if self.take("WHERE") else None

    def item(self) -> Item:
        token = self.peek()
        if self.take("*"):
            return Item(Expr("star", token.start))
        if token.kind == "variable" and self.peek(1).key in ASSIGNMENTS:
            variable = self.variable()
            return Item(self.assigned(Expr("variable", token.start, variable)), variable=variable)
        if self.peek(1).key == "=" and (self.at_name() or token.kind in _TEXTS):
            self.index += 2
            return Item(self.value(), token.text)
        value = self.value()
        if self.peek(self.at("AS")).kind in _TEXTS:
            self.take("AS")
            return Item(value, self.next().text)
        return Item(value, self.alias())

    def assigned(self, target: Expr) -> Expr:
        """What follows `=`, or the whole sum of `+=` and its kin."""
        if not (symbol := self.take_any(*ASSIGNMENTS)):
            raise self.expected("=")
        return self.value() if symbol == "=" else Expr("operator", target.at, symbol[0], [target, self.value()])

    def alias(self) -> str:
        is_bare = self.at_name() and self.peek().key not in ("OUTPUT", "USING", "THROW") and self.peek(1).key != ":"
        return self.name() if self.take("AS") or (is_bare and not self._at_windows()) else ""

    def sources(self) -> list[Source]:
        return self.listed(self.source) if self.take("FROM") else []

    def source(self) -> Source:
        with self.nested():
            joined = Joined(self._table(), [])
            while True:
                if self.peek().key in ("PIVOT", "UNPIVOT"):
                    joined = Joined(self._pivot(joined), [])
                elif join := self._join():
                    joined.joins.append(join)
                else:
                    return joined if joined.joins else joined.first

    def _join(self) -> Join | None:
        for words in (("CROSS", "JOIN"), ("CROSS", "APPLY"), ("OUTER", "APPLY")):
            if self.take(*words):
                return Join(" ".join(words), self._table())
        if not (side := self.take_any("INNER", "LEFT", "RIGHT", "FULL")) and not self.at("JOIN"):
            return None
        self.take("OUTER")
        self.take_any("LOOP", "HASH", "MERGE", "REMOTE")
        self.need("JOIN")
        source = self.source()
        self.need("ON")
        return Join(f"{side or 'INNER'} JOIN", source, self.condition())

    def table_name(self) -> Name:
        return (self.next().text.lower(),) if self.peek().kind == "variable" else self.dotted()

    def hints(self) -> None:
        """Passes over table hints, which choose locks and plans."""
        if self.at("WITH", "(") or (self.at("(") and self.peek(1).key in _LOCK_HINTS):
            at = self.here
            self.take("WITH")
            if changing := {"KEEPIDENTITY", "KEEPDEFAULTS", "IGNORE_CONSTRAINTS"}.intersection(self.skip_enclosed()):
                raise refuse(f"the hint {changing.pop()}", at)

    def rows(self) -> list[list[Expr]]:
        return self.listed(lambda: self.enclosed(self.value))

    def _table(self) -> Source:
        at = self.here
        if self.at_subquery():
            return Derived(self.subquery(), self.alias(), self.column_names())
        if self.at("(") and self.peek(1).key in ("MERGE", "INSERT", "UPDATE", "DELETE"):
            raise refuse(f"selecting from a {self.peek(1).key}", at, "Use OUTPUT ... INTO a table variable.")
        if self.take("(", "VALUES"):
            rows = self.rows()
            self.need(")")
            return Derived(rows, self.alias(), self.column_names())
        if self.take("("):
            source = self.source()
            self.need(")")
            return source
        name = self.table_name()
        if self.at("(") and self.peek(1).key not in (*_LOCK_HINTS, "SELECT"):
            call = self.function(at, ".".join(name).upper())
            shape = self.enclosed(self._json_column) if call.text == "OPENJSON" and self.take("WITH") else []
            return TableFunction(call, self.alias(), self.column_names(), shape)
        self.hints()
        self.tables_read.append(name)
        named = Named(name, self.alias(), at)
        if self.at("TABLESAMPLE") or self.at("FOR", "SYSTEM_TIME"):
            raise refuse("FOR SYSTEM_TIME" if self.at("FOR") else "TABLESAMPLE", self.here)
        self.hints()
        return named

    def _json_column(self) -> JsonColumn:
        name, kind = self.name(), self.type()
        path = self.next().text if self.peek().kind in _TEXTS else f'$."{name}"'
        return JsonColumn(name, kind, path, self.take("AS", "JSON"))

    def _pivot(self, source: Source) -> Pivot:
        is_reverse = self.next().key == "UNPIVOT"
        self.need("(")
        value = self.value()
        self.need("FOR")
        label = self.value()
        self.need("IN")
        columns = self.enclosed(self.name)
        self.need(")")
        return Pivot(source, value, label, columns, self.alias(), is_reverse)
