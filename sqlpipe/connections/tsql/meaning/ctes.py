"""Writes WITH. In T-SQL a common table expression that names itself is recursive."""

from dataclasses import replace

from sqlpipe.connections.tsql import types
from sqlpipe.connections.tsql.errors import Failure, refuse
from sqlpipe.connections.tsql.meaning.queries import QueryTranslator
from sqlpipe.connections.tsql.meaning.scopes import Environment, Relation
from sqlpipe.connections.tsql.meaning.values import typed
from sqlpipe.connections.tsql.syntax.statements import Data
from sqlpipe.connections.tsql.syntax.tree import Body, Compound, Cte


class _NamesItself(Exception):
    pass


class Translator(QueryTranslator):
    """Writes the parts of one statement. Its SQL begins with `head`."""

    def __init__(self, environment: Environment, statement: Data | None = None, *, changes_rows: bool = False) -> None:
        super().__init__(environment, changes_rows=changes_rows)
        self._max_recursion, self._is_recursive = statement.max_recursion if statement else 0, False
        definitions = [self._define(cte) for cte in (statement.ctes if statement else ())]
        self.head = f"WITH {'RECURSIVE ' * self._is_recursive}" + ",\n".join(definitions) + "\n" if definitions else ""

    def _define(self, cte: Cte) -> str:
        def itself() -> tuple[str, Relation]:
            raise _NamesItself

        name = f"_sqlpipe_{self.alias()}"
        self.ctes[cte.name.lower()] = itself
        try:
            relation = self.renamed(self.query(cte.query, None), cte.columns)
            sql = self.inner_sql(relation)
        except _NamesItself:
            relation, sql = self._recursive(cte, name)
        self.ctes[cte.name.lower()] = lambda: (name, relation)
        return f"{name} AS ({sql})"

    def _recursive(self, cte: Cte, name: str) -> tuple[Relation, str]:
        body = cte.query.body
        terms = [("", body.first), *body.rest] if isinstance(body, Compound) else []
        split = next((index for index, (_, term) in enumerate(terms) if self._names_itself(term)), 0)
        if not split or any(operator != "UNION ALL" for operator, _ in terms[split:]):
            raise Failure(252, f"Recursive common table expression '{cte.name}' needs an anchor, then UNION ALL.")
        anchor = self.renamed(self.term(Compound(terms[0][1], terms[1:split]), None), cte.columns)
        anchor = replace(anchor, origin=None)
        kinds = [value.type.varying if value.type.is_text else value.type for value in anchor.seen_as("")]
        # Postgres lets the table be named only once, so several members read it through a second name.
        prior = name if len(terms) - split == 1 else f"{name}_prior"
        self.ctes[cte.name.lower()] = lambda: (prior, replace(anchor, depth="0"))
        members = " UNION ALL ".join(f"({self._member(term, kinds)})" for _, term in terms[split:])
        if prior != name:
            members = f"(WITH {prior} AS (SELECT * FROM {name}) {members})"
        self._is_recursive = True
        return anchor, f"({self._exactly(anchor, kinds, '0')})\nUNION ALL {members}"

    def _names_itself(self, term: Body) -> bool:
        try:
            self.term(term, None)
        except _NamesItself:
            return True
        return False

    def _member(self, term: Body, kinds: list[types.Type]) -> str:
        if not (relation := self.term(term, None)).depth:
            raise refuse("a recursive member that groups, or that does not select from its own name")
        depth = f"{relation.depth} + 1"
        if limit := self._max_recursion:
            message = f"The maximum recursion {limit} has been exhausted before statement completion."
            failure = self.engine.fail(530, message, relation.depth, types.INT)
            depth = f"CASE WHEN {relation.depth} < {limit} THEN {depth} ELSE {failure} END"
        return self._exactly(relation, kinds, depth)

    def _exactly(self, relation: Relation, kinds: list[types.Type], depth: str) -> str:
        values = [typed(value.sql, value.type, self.engine) for value in self.converted(relation, kinds).values]
        return replace(relation, values=values).sql(None, f"{depth} AS depth")
