"""A parser's table is kept between runs, and no state of that file changes what is parsed."""

import os
import sys
from concurrent.futures import ThreadPoolExecutor

import lark
import pytest

from sqlpipe.adf.grammars import parser_beside


@pytest.fixture
def folder(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "pycache_prefix", None)
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "syntax.py").touch()
    (tmp_path / "grammar.lark").write_text("start: /a+/")
    return tmp_path


def parsed(folder, text="aa"):
    return parser_beside(str(folder / "syntax.py")).parse(text).children


def tables(folder):
    return list((folder / "__pycache__").iterdir())


def test_the_second_start_makes_no_table(folder, monkeypatch):
    parsed(folder)
    monkeypatch.delattr(lark.Lark, "open")
    assert parsed(folder) == ["aa"]


def test_a_changed_grammar_is_read_anew(folder):
    parsed(folder)
    (folder / "grammar.lark").write_text("start: /b+/")
    assert (parsed(folder, "bb"), len(tables(folder))) == (["bb"], 1)


@pytest.mark.parametrize("spoil", [lambda _: b"", lambda it: it[:-9], lambda it: it[:99] + bytes(9) + it[108:]])
def test_a_spoilt_table_is_replaced(folder, monkeypatch, spoil):
    parsed(folder)
    [table] = tables(folder)
    table.write_bytes(spoil(table.read_bytes()))
    assert parsed(folder) == ["aa"]
    monkeypatch.delattr(lark.Lark, "open")
    assert parsed(folder) == ["aa"]


def test_a_table_that_cannot_be_kept_is_made_each_time(folder):
    # Unlike a read-only folder, this stops root too.
    (folder / "__pycache__").rmdir()
    (folder / "__pycache__").touch()
    assert parsed(folder) == parsed(folder) == ["aa"]


def test_starts_side_by_side_leave_one_table(folder):
    with ThreadPoolExecutor(8) as threads:
        assert list(threads.map(parsed, [folder] * 16)) == [["aa"]] * 16
    assert len(tables(folder)) == 1


def test_only_those_who_can_change_the_grammar_can_change_its_table(folder):
    (folder / "grammar.lark").chmod(0o644)
    before = os.umask(0)
    try:
        parsed(folder)
    finally:
        os.umask(before)
    assert tables(folder)[0].stat().st_mode & 0o777 == 0o644
