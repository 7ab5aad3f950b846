"""Runs a node's hooks, in its transaction where it can have one."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext

from sqlpipe.connections.answers import answer
from sqlpipe.connections.reader import Reader
from sqlpipe.load.destination import Audit
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.models import Node
from sqlpipe.sql.locate import located


def run(text: SqlText, reader: Reader, dialect: str | None = None) -> None:
    with located(text):
        answer(text, reader, dialect=dialect)


class Hooks:
    def __init__(self, node: Node, reader: Reader, *, rebuilds: bool) -> None:
        self._node, self._reader, self._session = node, reader, reader.target
        self._kind = self._session.kind(node.table) if node.hooks and node.table else None
        self._is_incremental = node.materialized == "incremental" and self._kind == "table" and not rebuilds

    @property
    def are_atomic(self) -> bool:
        """Pages and files commit by themselves, and rows from another system are not loaded inside a transaction."""
        node = self._node
        is_local = self._session.dialect == "duckdb" or not (node.copy or node.local_render)
        is_plain = not (node.elsewhere or node.datasets or (node.write and node.write.page_size))
        return (
            is_local and is_plain and self._session.has_transactions and any(hook.in_transaction for hook in node.hooks)
        )

    def _run(self, *, is_after: bool, in_transaction: bool) -> None:
        for hook in self._node.hooks:
            if (hook.is_after, hook.in_transaction) == (is_after, in_transaction):
                run(hook.render(incremental=self._is_incremental), self._reader, hook.dialect)

    @contextmanager
    def outside(self) -> Iterator[None]:
        self._run(is_after=False, in_transaction=False)
        yield
        self._run(is_after=True, in_transaction=False)

    @contextmanager
    def inside(self, audit: Audit | None) -> Iterator[None]:
        """The audit comes last, since a hook may add the very rows that it is to test."""
        node, session = self._node, self._session
        with session.transaction() if self.are_atomic else nullcontext():
            self._run(is_after=False, in_transaction=True)
            is_other_kind = self._kind and self._kind != ("table" if node.write else "view")
            if self.are_atomic and node.table and is_other_kind and session.dialect == "duckdb":
                # DuckDB would find that out by failing, and so undo the hooks.
                session.drop(node.table)
            yield
            self._run(is_after=True, in_transaction=True)
            if audit:
                audit(session, str(node.table))
