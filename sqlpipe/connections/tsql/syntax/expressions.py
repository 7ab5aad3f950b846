"""The grammar of values and conditions."""

from abc import ABC, abstractmethod
from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Rejection, refuse
from sqlpipe.connections.tsql.syntax.tokens import Cursor, Token, tokenize
from sqlpipe.connections.tsql.syntax.tree import Expr, Name, Order, Query, Window
from sqlpipe.connections.tsql.types import Type

_COMPARISONS = {"=": "=", "<>": "<>", "!=": "<>", "<": "<", ">": ">", "<=": "<=", ">=": ">=", "!<": ">=", "!>": "<="}
_TAKES_DATE_PART = ("DATEADD", "DATEDIFF", "DATEDIFF_BIG", "DATEPART", "DATENAME", "DATETRUNC", "DATE_BUCKET")
_BARE_FUNCTIONS = ("CURRENT_TIMESTAMP", "CURRENT_DATE", "CURRENT_USER", "SESSION_USER", "SYSTEM_USER", "USER")
_FRAME_WORDS = ("ROWS", "RANGE", "BETWEEN", "AND", "UNBOUNDED", "PRECEDING", "FOLLOWING", "CURRENT", "ROW")


class ExpressionParser(Cursor, ABC):
    def __init__(self, sql: str, tokens: list[Token]) -> None:
        super().__init__(sql, tokens)
        self.calls: list[Expr] = []
        self.tables_read: list[Name] = []
        self.variables: dict[str, Type] = {}

    @abstractmethod
    def query(self) -> Query: ...

    def at_subquery(self) -> bool:
        """Whether the parenthesis here holds a query, as in `((SELECT 1) UNION (SELECT 2))`."""
        opened = 0
        while self.peek(opened).key == "(" and opened < 8:
            opened += 1
        if not opened or self.peek(opened).key != "SELECT":
            return False
        ahead, depth = opened, opened
        while opened > 1 and self.peek(ahead).kind != "end":
            depth += {"(": 1, ")": -1}.get(self.peek(ahead).key, 0)
            ahead += 1
            if depth < opened:
                opened = depth
                if self.peek(ahead).key not in ("UNION", "EXCEPT", "INTERSECT", ")"):
                    return False
        return True

    def subquery(self) -> Query:
        self.need("(")
        query = self.query()
        self.need(")")
        return query

    def condition(self) -> Expr:
        at, alternatives = self.here, [[self._predicate()]]
        while word := self.take_any("AND", "OR"):
            alternatives += [[]] if word == "OR" else []
            alternatives[-1].append(self._predicate())
        each = [Expr("logic", at, "AND", terms) if len(terms) > 1 else terms[0] for terms in alternatives]
        return Expr("logic", at, "OR", each) if len(each) > 1 else each[0]

    def _predicate(self) -> Expr:
        at = self.here
        if self.take("NOT"):
            with self.nested():
                return Expr("not", at, args=[self._predicate()])
        if self.take("EXISTS"):
            return Expr("exists", at, query=self.subquery())
        left = self.value()
        if symbol := _COMPARISONS.get(self.take_any(*_COMPARISONS)):
            if quantity := self.take_any("ALL", "ANY", "SOME"):
                return Expr("quantified", at, f"{symbol} {quantity}", [left], query=self.subquery())
            return Expr("compare", at, symbol, [left, self.value()])
        if self.take("IS"):
            negated = self.take("NOT")
            if self.take("DISTINCT", "FROM"):
                test = Expr("compare", at, "IS DISTINCT FROM", [left, self.value()])
            else:
                self.need("NULL")
                test = Expr("is_null", at, args=[left])
        elif self.peek(self.at("NOT")).key in ("BETWEEN", "IN", "LIKE"):
            negated = self.take("NOT")
            test = self._membership(left)
        else:
            return left
        return Expr("not", at, args=[test]) if negated else test

    def _membership(self, left: Expr) -> Expr:
        at = left.at
        if self.take("BETWEEN"):
            low = Expr("compare", at, ">=", [left, self.value()])
            self.need("AND")
            return Expr("logic", at, "AND", [low, Expr("compare", at, "<=", [left, self.value()])])
        if self.take("LIKE"):
            return Expr("like", at, args=[left, self.value(), *([self.value()] if self.take("ESCAPE") else [])])
        self.need("IN")
        if self.at_subquery():
            return Expr("quantified", at, "IN", [left], query=self.subquery())
        return Expr("in", at, args=[left, *self.enclosed(self.value)])

    def value(self) -> Expr:
        left = self._product()
        while symbol := self.take_any("+", "-", "&", "|", "^", "||"):
            left = Expr("operator", left.at, symbol, [left, self._product()])
        return left

    def _product(self) -> Expr:
        left = self._factor()
        while symbol := self.take_any("*", "/", "%"):
            left = Expr("operator", left.at, symbol, [left, self._factor()])
        return left

    def _factor(self) -> Expr:
        at = self.here
        with self.nested():
            if symbol := self.take_any("-", "+", "~"):
                # In T-SQL a sign binds more loosely than * and /, so that 8 / -2 * 2 is -2.
                return Expr("unary", at, symbol, [self._factor() if symbol == "~" else self._product()])
            value = self._primary()
        while True:
            if self.take("COLLATE"):
                value = Expr("collate", at, self.name().lower(), [value])
            elif self.take("AT", "TIME", "ZONE"):
                value = self._call(at, "AT TIME ZONE", [value, self._primary()])
            else:
                return value

    def _primary(self) -> Expr:
        token, at = self.peek(), self.here
        if token.kind in ("number", "string", "nstring", "binary"):
            return Expr(token.kind, at, self.next().text)
        if token.text.startswith("@@") and token.kind == "variable":
            return self._call(at, self.next().text.upper(), [])
        if token.kind == "variable":
            return Expr("variable", at, self.variable())
        if self.at_subquery():
            rows = Expr("subquery", at, query=(query := self.subquery()))
            return self._xml_value(rows) if query.is_xml_read_back else rows
        if self.take("("):
            inner = self.condition()
            self.need(")")
            return inner
        if word := self.take_any("NULL", "DEFAULT"):
            return Expr(word.lower(), at)
        if self.take("CASE"):
            return self._case(at)
        if word := self.take_any(*_BARE_FUNCTIONS):
            return self._call(at, word, [])
        if self.at("NEXT", "VALUE", "FOR") or self.at("{"):
            raise refuse("NEXT VALUE FOR" if token.key == "NEXT" else "an ODBC escape in braces", at)
        if self.peek(1).key == "(" and token.key in ("LEFT", "RIGHT", "IDENTITY"):
            return self.function(at, self.next().key)
        if not self.at_name():
            raise self.expected("a value")
        name = self.dotted()
        if self.take(".", "*"):
            return Expr("star", at, name=name)
        if self.at("(") and not self.at("(", "SELECT"):
            return self.function(at, ".".join(name).upper())
        return Expr("column", at, name=name)

    def _xml_value(self, xml: Expr) -> Expr:
        """`.value('.', 'nvarchar(max)')`, where the XML is nothing but text."""
        self.need(".", "VALUE")
        path, kind = [*self.enclosed(lambda: self.next().text), ""][:2]
        if path in ("text()[1]", "./text()[1]", "(./text())[1]", "(text())[1]"):
            is_filled = Expr(
                "compare", xml.at, ">", [self._call(xml.at, "DATALENGTH", [xml]), Expr("number", xml.at, "0")]
            )
            xml = Expr("case", xml.at, args=[is_filled, xml, Expr("null", xml.at)])
        elif path not in (".", ".[1]", "(.)[1]"):
            raise refuse(f"the XQuery {path}", xml.at)
        return Expr("cast", xml.at, "CAST", [xml], type=type(self)(kind, tokenize(kind)).type())

    def variable(self) -> str:
        if (token := self.peek()).kind != "variable":
            raise self.expected("a variable")
        if token.text.lower() not in self.variables:
            raise Rejection(f"the variable {token.text} is not declared in this batch", self.sql, token.start)
        return self.next().text.lower()

    def _case(self, at: int) -> Expr:
        subject = None if self.at("WHEN") else self.value()
        args: list[Expr] = []
        while self.at("WHEN") or not args:
            self.need("WHEN")
            args.append(Expr("compare", at, "=", [subject, self.value()]) if subject else self.condition())
            self.need("THEN")
            args.append(self.value())
        args.append(self.value() if self.take("ELSE") else Expr("null", at))
        self.need("END")
        return Expr("case", at, args=args)

    def function(self, at: int, name: str) -> Expr:
        self.need("(")
        if name in ("CAST", "TRY_CAST", "CONVERT", "TRY_CONVERT", "IIF"):
            return self._special(at, name)
        if name in ("PARSE", "TRY_PARSE", "JSON_OBJECT", "JSON_ARRAY", "OPENROWSET", "OPENQUERY"):
            raise refuse(f"the function {name}", at)
        call = self._call(at, name, [])
        call.distinct = self.take_any("DISTINCT", "ALL") == "DISTINCT"
        if name in _TAKES_DATE_PART:
            call.args.append(Expr("string", at, self.next().text.lower()))
            self.need(",")
        if name == "TRIM":
            call.text = {"LEADING": "LTRIM", "TRAILING": "RTRIM"}.get(
                self.take_any("LEADING", "TRAILING", "BOTH"), name
            )
        if self.take("*"):
            call.args.append(Expr("star", at))
        elif not self.at(")"):
            call.args += self.listed(self.value)
        if name == "TRIM" and self.take("FROM"):
            call.args.insert(0, self.value())
        self.need(")")
        if self.take("WITHIN", "GROUP", "("):
            call.within = self.order()
            self.need(")")
        ignores_nulls = self.take("IGNORE", "NULLS")
        self.take("RESPECT", "NULLS")
        if self.take("OVER"):
            call.over = replace(self.window(), ignores_nulls=ignores_nulls)
        return call

    def _call(self, at: int, name: str, args: list[Expr]) -> Expr:
        self.calls.append(Expr("call", at, name, args))
        return self.calls[-1]

    def _special(self, at: int, name: str) -> Expr:
        if name == "IIF":
            test = self.condition()
            self.need(",")
            result = Expr("case", at, args=[test, *self.listed(self.value)])
            if len(result.args) != 3:
                raise self.expected("three arguments for IIF")
        elif name.endswith("CAST"):
            value = self.value()
            self.need("AS")
            result = Expr("cast", at, name, [value], type=self.type(30))
        else:
            kind = self.type(30)
            self.need(",")
            result = Expr("cast", at, name, self.listed(self.value), type=kind)
        self.need(")")
        return result

    def window(self) -> Window:
        if not self.take("("):
            return Window([], [], base=self.name().lower())
        base = self.name().lower() if self.at_name() and self.peek().key not in ("PARTITION", *_FRAME_WORDS) else ""
        partition = self.listed(self.value) if self.take("PARTITION", "BY") else []
        order, frame = self.order(), list[str]()
        while self.peek().key in _FRAME_WORDS or (frame and self.peek().kind == "number"):
            frame.append(self.next().text.upper())
        self.need(")")
        return Window(partition, order, " ".join(frame), base=base)

    def order(self) -> list[Order]:
        if not self.take("ORDER", "BY"):
            return []
        return self.listed(lambda: Order(self.value(), self.take_any("ASC", "DESC") == "DESC"))

    def type(self, default_length: int = 1) -> Type:
        at = self.here
        if self.at("CURSOR"):
            raise refuse("a cursor", at)
        name = ".".join(self.dotted()).lower().removeprefix("sys.")
        self.take("PRECISION")
        if self.take("VARYING"):
            name = "varbinary" if name == "binary" else "nvarchar" if name == "nchar" else "varchar"
        is_sized = self.at("(") and not self.at_subquery()
        sizes = self.enclosed(lambda: None if self.take("MAX") else self.integer()) if is_sized else []
        if any(size is not None and not 0 <= size <= 8000 for size in sizes):
            raise Rejection(f"the size of this {name} is out of range", self.sql, at)
        return types.declared(name, sizes, default_length, at)
