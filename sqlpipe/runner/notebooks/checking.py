"""Finds what a notebook, or one that it calls, could not do here, before any cell runs."""

import ast
import re
from collections.abc import Iterator
from pathlib import Path

from sqlpipe.runner.notebooks import cells
from sqlpipe.runner.notebooks.cells import Cell
from sqlpipe.spec.errors import Place, Problems, unsupported

_UTILITIES = ("dbutils", "mssparkutils", "notebookutils")
_BUILT = re.compile(
    r"dbutils(\.widgets(\.(text|dropdown|combobox|multiselect|get|getAll|getArgument|remove|removeAll))?)?"
    r"|(dbutils|(notebookutils\.)?mssparkutils|notebookutils)(\.notebook(\.(exit|run))?)?"
)
_NEEDS_A_DRIVER = ("sc", "sqlContext", "spark.sparkContext", "spark._jvm", "spark._jsc")
_ELSEWHERE = "Bind the linked service to Databricks, or give the activity a substitute."


def check(file: Path, root: Path) -> None:
    problems, seen = Problems(), set()

    def visit(file: Path, including: tuple[Path, ...]) -> None:
        seen.add(file)
        notebook = cells.read(file, root)
        trees = {}
        for cell in notebook:
            with problems.gather(Place(cell.label)):
                if cell.language == "python":
                    trees[cell] = _parsed(cell)
                elif cell.language == "run":
                    if (other := cells.find(cells.included(cell)[0], file, root)) in (*including, file):
                        raise cell.refusal(f"{other.name} includes itself")
                    if other not in seen:
                        visit(other, (*including, file))
                elif cell.language != "sql":
                    raise unsupported(f"a %{cell.language} cell", hint=_ELSEWHERE)
        own = {name for tree in trees.values() for name in _assigned(tree)} - {"spark", *_UTILITIES}
        for cell, tree in trees.items():
            for name in _names(tree):
                is_utility = name.partition(".")[0] in _UTILITIES
                if (is_utility and not _BUILT.fullmatch(name)) or _needs_a_driver(name, own):
                    problems.append(unsupported(f"{name}, on a Spark connection,", Place(cell.label), _ELSEWHERE))
            for path in _called(tree):
                with problems.gather(Place(cell.label)):
                    if (other := cells.find(path, file, root)) not in seen:
                        visit(other, ())

    visit(file, ())
    problems.refuse()


def _parsed(cell: Cell) -> ast.Module:
    try:
        return ast.parse(cell.text)
    except SyntaxError as error:
        if magic := re.match(r"\s*([%!]+\w*)", error.text or ""):
            raise unsupported(f"the command {magic[1]}", hint=_ELSEWHERE) from None
        raise cell.refusal(f"line {error.lineno}: {error.msg}") from None


def _needs_a_driver(name: str, own: set[str]) -> bool:
    return any(f"{name}.".startswith(f"{each}.") for each in _NEEDS_A_DRIVER if each not in own)


def _assigned(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store):
            yield node.id
        elif isinstance(node, ast.arg | ast.alias):
            yield node.arg if isinstance(node, ast.arg) else node.asname or node.name


def _names(tree: ast.Module) -> Iterator[str]:
    """Each dotted name, whole."""
    inner = {node.value for node in ast.walk(tree) if isinstance(node, ast.Attribute)}
    for node in ast.walk(tree):
        if node not in inner and (name := _dotted(node)):
            yield name


def _dotted(node: ast.AST) -> str:
    if isinstance(node, ast.Attribute):
        return (owner := _dotted(node.value)) and f"{owner}.{node.attr}"
    return node.id if isinstance(node, ast.Name) else ""


def _called(tree: ast.Module) -> Iterator[str]:
    for node in ast.walk(tree):
        match node:
            case ast.Call(args=[ast.Constant(str(path)), *_]) if _dotted(node.func).endswith("utils.notebook.run"):
                yield path
