"""Wrangling data flows: Power Query M, read into the steps of a mapping data flow."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

from sqlpipe.adf.dataflow import syntax as statements
from sqlpipe.adf.dataflow.program import Program, located
from sqlpipe.adf.dataflow.tree import Mistake, Step
from sqlpipe.adf.powerquery import syntax
from sqlpipe.adf.powerquery.planning import Planning
from sqlpipe.adf.powerquery.values import Table
from sqlpipe.spec.errors import SqlpipeError, nearest
from sqlpipe.spec.expressions import Origin


def program(
    script: Origin, sinks: Mapping[str, str], datasets: Sequence[str], sources: Mapping[str, str], locale: str
) -> Program:
    """`sinks` and `sources` have sink() and source() statements, by a query's name."""
    try:
        queries = syntax.queries(script.text)
    except Mistake as mistake:
        with located(script, syntax.step_at(script.text, mistake.at or 0)):
            raise
    planning = Planning(script, queries, datasets, locale)
    tables = {query: planning.tables(query) for query in queries}
    made = Program(script)
    ends = [(query, *each) for query, text in sinks.items() for each in _statements(script, text, "sink")]
    naming = _Naming(made, tables, planning.sources, [step.name for _, step, _ in ends])
    for dataset, table in ((name, each) for name, each in planning.sources.items() if each in naming.names):
        name, text = naming.names[table], re.sub(r"~>[^'\"]*$", "", sources.get(dataset, ""))
        made.datasets[name] = dataset
        for step, origin in _statements(script, f"{text} ~> source", "source") if text.strip() else ():
            at = next(at for at, each in enumerate(made.steps) if each.name == name)
            made.steps[at], made.origins[name] = step._replace(name=name), origin
    for query, step, origin in ends:
        if "" not in tables.get(query, ()):
            hint = nearest(query, (name for name, each in tables.items() if "" in each))
            raise SqlpipeError(
                f"the sink '{step.name}' takes '{query}', which is no query of a table", script.place, hint
            )
        made.steps.append(step._replace(inputs=(naming.name_of(tables[query][""], query),)))
        made.origins[step.name] = origin
    return made


def _statements(script: Origin, text: str, operation: str) -> Iterator[tuple[Step, Origin]]:
    origin = Origin(text, replace(script.place, lines={}))
    with located(origin):
        for step in statements.script(text).steps:
            if step.operation != operation:
                raise Mistake(f"{operation}() is expected here", at=step.at)
            yield step, origin


class _Naming:
    """Adds steps under their names in M. One that several queries use is `query/step`."""

    def __init__(
        self,
        made: Program,
        tables: Mapping[str, Mapping[str, Table]],
        sources: Mapping[str, Table],
        taken: Sequence[str],
    ) -> None:
        self._made, self._taken = made, Counter(name.lower() for name in taken)
        self.names: dict[Table, str] = {}
        uses = Counter(name.lower() for query, steps in tables.items() for name in (query, *steps))
        wanted = [
            (table, name if uses[name.lower()] == 1 else f"{query}/{name}") if name else (table, query)
            for query, steps in tables.items()
            for name, table in steps.items()
        ]
        # A source goes by its dataset's name, unless that is the name of a longer query.
        firsts = [(table, name) for name, table in sources.items() if tables.get(name, {"": table}).get("") is table]
        self._wanted = dict(reversed([*firsts, *wanted]))
        for table, name in wanted:
            original = self.name_of(table, name)
            if name != self._wanted[table]:
                self._made.steps.append(Step(self._free(name), "alias", (original,), (), at=table.at))
                made.builders[made.steps[-1].name] = lambda step: step.input

    def name_of(self, table: Table, within: str) -> str:
        """A table that has no name takes that of the step which it is part of."""
        waiting = [table]
        while waiting:
            if missing := [each for each in waiting[-1].inputs if each not in self.names]:
                waiting.append(missing[0])
            elif (last := waiting.pop()) not in self.names:
                self.names[last] = name = self._free(self._wanted.get(last) or f"{within}/part")
                self._made.steps.append(
                    Step(name, last.operation, tuple(self.names[each] for each in last.inputs), (), at=last.at)
                )
                self._made.builders[name] = last.build
        return self.names[table]

    def _free(self, name: str) -> str:
        self._taken[name.lower()] += 1
        return name if (count := self._taken[name.lower()]) == 1 else self._free(f"{name} ({count})")
