"""A copy between files runs under a small memory limit, which nothing else may feel."""

import duckdb
import pytest

from sqlpipe.connections import duckdb as engines
from sqlpipe.connections import many
from sqlpipe.load.files import FileDestination
from sqlpipe.spec.control import Control


def limit(session):
    return session.fetch("select current_setting('memory_limit')")[0][0]


def threads(session):
    return session.fetch("select current_setting('threads')")[0][0]


@pytest.fixture
def limits(monkeypatch):
    """The limit under which each write of files began."""
    seen, write = [], FileDestination._write

    def watched(self, *arguments, **options):
        seen.append(limit(self.session))
        return write(self, *arguments, **options)

    monkeypatch.setattr(FileDestination, "_write", watched)
    return seen


def test_rows_too_wide_for_the_limit_are_still_copied_in_order(shop, monkeypatch, limits):
    monkeypatch.setattr(engines.limits, "_MB_PER_COLUMN", 0.125)
    duckdb.sql(f"copy (select range as id, repeat('x', 500) || range from range(50000)) to '{shop.folder}/a.parquet'")
    assert shop.copy({"path": "a.parquet"}, {"path": "b.parquet"}, mode="replace").output["rows_written"] == 50000
    assert shop.sql(f"select id from '{shop.folder}/b.parquet'") == [(number,) for number in range(50000)]
    assert not limits[0].endswith("GiB")
    assert limits[1].endswith("GiB")


@pytest.mark.parametrize("key", ["settings", "config_options"])
@pytest.mark.parametrize(("given", "expected"), [("64MiB", "64.0 MiB"), ("2GiB", "183.1 MiB")])
def test_a_copy_between_files_keeps_within_the_targets_limits(shop, limits, key, given, expected):
    shop.profile({"type": "duckdb", "path": "warehouse.duckdb", key: {"memory_limit": given, "threads": 1}})
    shop.write("a.csv", "id\n1\n")
    shop.copy({"path": "a.csv"}, {"path": "b.parquet"}, mode="replace")
    assert limits == [expected]
    assert not (shop.folder / "warehouse.duckdb").exists()


def test_a_copy_between_files_needs_no_target(shop):
    shop.profile({"type": "duckdb", "plugins": [{"module": "excel"}]})
    shop.write("a.csv", "id\n1\n")
    assert shop.copy({"path": "a.csv"}, {"path": "b.parquet"}, mode="replace").output["rows_written"] == 1


def test_many_small_files_are_read_in_order_on_one_thread(shop, monkeypatch, limits):
    monkeypatch.setattr(many, "MANY_FILES", 20)
    monkeypatch.setitem(globals(), "limit", threads)
    for number in range(20):
        shop.write(f"in/{number:02}.jsonl", f'{{"id": {number}, "amount": 1.50}}')
    assert shop.copy({"path": "in/*.jsonl"}, {"path": "b.csv"}, mode="replace").output["rows_written"] == 20
    assert (shop.folder / "b.csv").read_text() == "id,amount\n" + "".join(f"{n},1.50\n" for n in range(20))
    assert limits == [1]


def test_the_limit_is_lifted_for_any_other_step_and_afterwards(tmp_path):
    engine = engines.DuckDB("", engines.DuckDBSettings(settings={"threads": "5"}), tmp_path)

    def joined():
        with engine.session(Control()) as other:
            return limit(other), engine.in_little_memory(lambda: limit(other), 1)

    with engine.session(Control()) as session:
        usual = float(limit(session).removesuffix(" GiB"))
        assert engine.in_little_memory(lambda: limit(session), 1) != limit(session)
        for found in (*engine.in_little_memory(joined, 1), limit(session)):
            assert float(found.removesuffix(" GiB")) == pytest.approx(usual, abs=0.5)
        assert engine.in_little_memory(lambda: threads(session), 1, is_serial=True) == 1
        assert threads(session) == 5
        session.execute("set memory_limit = '60MB'")
        assert session.execute("create table spilled as select hash(range) from range(12000000)") == 12_000_000
