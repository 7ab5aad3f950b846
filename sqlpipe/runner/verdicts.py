"""Runs a data test, and judges its rows."""

from typing import NamedTuple

from sqlpipe.connections.reader import Reader
from sqlpipe.connections.session import Query, Session
from sqlpipe.load.tables import publish_view, table_destination
from sqlpipe.load.watermark import WholeQuery
from sqlpipe.load.write import load
from sqlpipe.spec.hooks import Judging
from sqlpipe.spec.models import Node
from sqlpipe.spec.runs import Status
from sqlpipe.spec.writes import Write
from sqlpipe.sql.locate import located
from sqlpipe.sql.statements import subquery

_EXAMPLES = 3


class Verdict(NamedTuple):
    failures: int = 0
    status: Status = Status.SUCCEEDED
    message: str = ""
    examples: str = ""


def judge(test: Node, reader: Reader, session: Session, stand_in: str | None = None) -> Verdict:
    """`stand_in` is the test's one model, before that is published."""
    assert test.render is not None
    rules, text = test.judging, test.render(stand_ins={test.parents[0]: stand_in} if stand_in else None)
    with located(text):
        sql = reader.select(text, session, lasting=bool(rules.store) and rules.store_as == "view")
        reader.control.sent.append(sql)
        if rules.limit is not None:
            sql = f"SELECT * FROM {subquery(sql)} LIMIT {rules.limit}"
        failing = subquery(_stored(sql, rules, session))
        holds = (f"CASE WHEN {rules.fail_calc} {each} THEN 1 ELSE 0 END" for each in (rules.warn_if, rules.error_if))
        count, warns, fails = session.fetch(f"SELECT {rules.fail_calc}, {', '.join(holds)} FROM {failing}")[0]
        failures, fails = int(count or 0), fails and not test.warns
        if not (warns or fails):
            return Verdict(failures)
        examples = _examples(test, failing, reader, session)
    message = f"{failures:,} {'row fails' if failures == 1 else 'rows fail'} this test"
    condition = rules.error_if if fails else rules.warn_if
    if rules.fail_calc != Judging.fail_calc or condition != Judging.warn_if:
        message = f"this test's result is {failures:,}, which is {condition}"
    where = f"; see {rules.store.label}" if rules.store else ""
    return Verdict(failures, Status.FAILED if fails else Status.WARNED, message + where, examples)


def _stored(sql: str, rules: Judging, session: Session) -> str:
    """A SELECT of the failures, from where they have been stored if the test asks for that."""
    if rules.store is None:
        return sql
    if rules.store_as == "view":
        publish_view(session, rules.store, sql)
    else:
        write = Write.parse({"mode": "replace", "allow_empty": True, "owns_table": True})
        load(lambda *_: WholeQuery(Query(session, sql)), table_destination(session, rules.store), write, "")
    return f"SELECT * FROM {rules.store}"


def _examples(test: Node, failing: str, reader: Reader, session: Session) -> str:
    columns = session.describe(f"SELECT * FROM {failing}")[:6]
    values = ", ".join(session.as_text(column.sql, column) for column in columns)
    # The built-in tests give dbt's names to the column that they test.
    own = dict.fromkeys(("unique_field", "value_field", "from_field"), test.test_arguments.get("column_name"))
    mask = reader.connections.secrets.mask
    return "\n  ".join(
        ", ".join(
            f"{own.get(column.name) or column.name} = {'NULL' if value is None else mask(value)[:40]}"
            for column, value in zip(columns, row, strict=True)
        )
        for row in session.fetch(f"SELECT {values} FROM {failing} LIMIT {_EXAMPLES}")
    )
