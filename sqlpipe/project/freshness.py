"""Finds the sources and datasets that say how fresh they must be."""

from collections.abc import Iterator, Mapping
from fnmatch import fnmatchcase
from functools import partial
from typing import TYPE_CHECKING, Any

from sqlpipe.spec.choosing import choose
from sqlpipe.spec.errors import Problems, SqlpipeError, nearest
from sqlpipe.spec.expressions import SqlText
from sqlpipe.spec.freshness import FRESHNESS_KEYS, Freshness, FreshnessCheck, Limits
from sqlpipe.spec.models import Node
from sqlpipe.spec.selection import Choice
from sqlpipe.sql.templates import ModelTemplate

if TYPE_CHECKING:
    from sqlpipe.project.catalog import ProjectCatalog


def checks(catalog: "ProjectCatalog", choice: Choice, parameters: Mapping[str, Any]) -> list[FreshnessCheck]:
    """`dataset:NAME`, or a dataset's bare name, chooses datasets; any other selector chooses sources."""
    graph, problems = catalog.graph(), Problems()
    (wanted, select), (unwanted, exclude) = (_split(catalog, terms) for terms in (choice.select, choice.exclude))
    is_all = not (choice.select or choice.selector)
    of_nodes = choice.model_copy(update={"select": select, "exclude": exclude})
    nodes = choose(graph, of_nodes).nodes if is_all or select or choice.selector else []
    found: list[FreshnessCheck] = []
    for node in (node for node in nodes if node.kind == "source"):
        with problems.gather(node.place):
            found += _of_source(node, catalog)
    for name, declaration in catalog.datasets.items():
        given = declaration.freshness
        if given and given.freshness and (is_all or name in wanted) and name not in unwanted:
            dataset, place = partial(catalog.dataset, name, {}, {"params": parameters}), declaration.settings.place
            found.append(
                FreshnessCheck(f"dataset:{name}", "dataset", place, given.freshness, dataset, given.loaded_at_field)
            )
    problems.refuse()
    return [each for each in found if (each.limits.warn_after, each.limits.error_after) != (None, None)]


def _split(catalog: "ProjectCatalog", terms: tuple[str, ...]) -> tuple[set[str], tuple[str, ...]]:
    """The datasets that these terms name, and the other terms."""
    datasets, others = set[str](), []
    for term in " ".join(terms).split():
        if term.startswith("dataset:") or term in catalog.datasets:
            pattern = term.removeprefix("dataset:")
            if not (named := {name for name in catalog.datasets if fnmatchcase(name, pattern)}):
                raise SqlpipeError(f"the selector '{term}' matches nothing", hint=nearest(pattern, catalog.datasets))
            datasets |= named
        else:
            others.append(term)
    return datasets, tuple(others)


def _of_source(node: Node, catalog: "ProjectCatalog") -> Iterator[FreshnessCheck]:
    given = Freshness.parse({key: node.config.get(key) for key in FRESHNESS_KEYS}, node.place)
    if given.freshness:
        yield FreshnessCheck(node.name, "source", node.place, given.freshness, partial(_select, node, given, catalog))


def _select(node: Node, given: Freshness, catalog: "ProjectCatalog") -> SqlText:
    limits, scope = given.freshness or Limits(), {"names": node.name.removeprefix("source:").split(".", 1)}
    if given.loaded_at_query:
        sql = given.loaded_at_query
    elif given.loaded_at_field:
        sql = "SELECT max({{ field }}) AS max_loaded_at FROM {{ this }}" + " WHERE {{ filter }}" * bool(limits.filter)
    else:
        raise SqlpipeError("it has 'freshness', but no 'loaded_at_field'", hint="Name the column of its rows' times.")
    template = ModelTemplate(f"{{% set this = source(*names) %}}{sql}", node.place, catalog.trees.functions)
    return SqlText(*template.evaluate({**scope, "field": given.loaded_at_field, "filter": limits.filter}).parts)
