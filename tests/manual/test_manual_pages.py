"""What can be checked of the manual without running it."""

import re
import shlex

import click
import pytest
from conftest import ROOT
from manual_pages import BLOCKS, PAGES

from sqlpipe.cli import main
from tools.markdown import anchor

COMMAND = re.compile(r"(?:^|^\$ |&& |\$\(|/bin/)sqlpipe (.*)", re.MULTILINE)
PLACEHOLDER = re.compile(r"[A-Z_]+|\.\.\.")


def parse(line, *, is_whole):
    lexer = shlex.shlex(line, posix=True, punctuation_chars="|&>)")
    lexer.whitespace_split, lexer.commenters = True, ""
    words = []
    while (word := lexer.get_token()) is not None and word[:1] not in "|&>)#":
        words.append(word)
    name, command, rest = main.resolve_command(click.Context(main), words)
    try:
        command.make_context(name, rest)
    except click.BadParameter as error:
        if is_whole or not (isinstance(error, click.MissingParameter) or any(map(PLACEHOLDER.fullmatch, rest))):
            raise


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_each_command_line_parses(page, monkeypatch):
    """Prose may name a command without its arguments, or with placeholders."""
    monkeypatch.chdir(ROOT)
    whole = [line for block in page.blocks for line in COMMAND.findall(block.text.replace("\\\n", " "))]
    usages = () if page.path.parent.name == "reference" else page.spans
    named = [re.sub(r"\[(.*?)\]", r"\1", line) for span in usages for line in COMMAND.findall(span)]
    for line in (*whole, *named):
        try:
            parse(line, is_whole=line in whole)
        except click.UsageError as error:
            pytest.fail(f"sqlpipe {line}: {error.format_message()}")


@pytest.mark.parametrize("line", ["biuld", "build --ful", "backfill daily", "copy a b --mode upsert", "ls a > b"])
def test_a_wrong_line_does_not_parse(line):
    with pytest.raises(click.UsageError):
        parse(line, is_whole=True)


@pytest.mark.parametrize("page", PAGES.values(), ids=str)
def test_links_resolve(page):
    for link in (link for link in page.links if "://" not in link):
        name, _, heading = link.partition("#")
        file = (page.path.parent / name).resolve() if name else page.path
        assert file.exists(), link
        assert not heading or heading in map(anchor, PAGES[str(file.relative_to(ROOT))].headings), link


def test_the_index_leads_to_every_page():
    listed = {f"docs/{link}" for link in PAGES["docs/README.md"].links} | {"docs/README.md"}
    assert {name for name in PAGES if name.startswith("docs/")} - listed == set(), "Add it to docs/README.md."


def test_an_excerpt_is_in_its_source():
    excerpts = [block for block in BLOCKS if (block.file or "").startswith("sqlpipe/")]
    assert excerpts
    for block in excerpts:
        assert block.text.partition("\n")[2] in (ROOT / block.file).read_text("utf-8"), block
