"""The README and docs/, as their code blocks, code spans and links."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from conftest import ROOT
from markdown_it import MarkdownIt

from sqlpipe.connections.pool import connection_of
from sqlpipe.project import yaml

_FILE = re.compile(r"(?:#|--) ([\w./]+\.(?:yml|sql|py|csv|toml))\b.*\n")
_PIPELINE = {"parameters": {"day": "2026-12-01"}, "activities": []}


@dataclass
class Block:
    page: "Page"
    line: int
    language: str
    text: str

    def __str__(self):
        return f"{self.page}:{self.line}"

    @property
    def file(self):
        """What a comment on its first line says that it is."""
        return (found := _FILE.match(self.text)) and found[1]

    @property
    def content(self):
        """A CSV file cannot hold the comment that names it."""
        return _FILE.sub("", self.text, 1) if self.language == "csv" else self.text

    @property
    def tree(self):
        return yaml.parse(self.text, str(self)).tree

    def as_file(self):
        """The name and tree of a whole file, for YAML that may be only a part of one."""
        tree = self.tree
        if isinstance(tree, list):
            return "pipelines/example.yml", _PIPELINE | {"activities": tree}
        if all(isinstance(each, dict) and "outputs" in each for each in tree.values()):
            return "profiles.yml", tree
        if all(isinstance(each, dict) and "type" in each for each in tree.values()):
            targets = {name: each for name, each in tree.items() if name in ("dev", "prod")}
            tree = {"connections": {name: tree[name] for name in tree if name not in targets}, "outputs": targets}
        if tree.keys() <= {"connections", "substitutes", "outputs", "target"}:
            return "profiles.yml", {"shop": tree | {"outputs": tree.get("outputs") or {"dev": {"type": "duckdb"}}}}
        name = self.file or ("pipelines" if "activities" in tree else "models") + "/example.yml"
        return name, _PIPELINE | tree if name.startswith("pipelines/") else tree


@dataclass
class Page:
    path: Path

    def __str__(self):
        return str(self.path.relative_to(ROOT))

    @cached_property
    def _tokens(self):
        return MarkdownIt("commonmark").enable("table").parse(self.path.read_text("utf-8"))

    @cached_property
    def blocks(self):
        found = (token for token in self._tokens if token.type in ("fence", "code_block"))
        return [Block(self, token.map[0] + 1, token.info, token.content) for token in found]

    def _inline(self, *types):
        return [child for token in self._tokens for child in token.children or () if child.type in types]

    @property
    def spans(self):
        return [token.content for token in self._inline("code_inline")]

    @property
    def links(self):
        return [token.attrs.get("href") or token.attrs["src"] for token in self._inline("link_open", "image")]

    @property
    def headings(self):
        return [
            self._tokens[index + 1].content for index, each in enumerate(self._tokens) if each.type == "heading_open"
        ]


def make_connections(project):
    """Checks the settings of each connection, used or not. Making one contacts nothing."""
    for entry in project.target.connections.values():
        connection_of(entry, project.folder, project.secrets).close()


PAGES = {str(page): page for page in map(Page, sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md")]))}
BLOCKS = [block for page in PAGES.values() for block in page.blocks]
