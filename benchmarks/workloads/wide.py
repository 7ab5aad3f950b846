"""Projects and pipelines of awkward shapes, each beside the same at a tenth of its size."""

import json
from functools import partial

import yaml

from benchmarks.environments import PYTHON, SQLPIPE
from benchmarks.harness import Contender, Row, workload
from benchmarks.inputs import remove, scaled, write, write_profile
from benchmarks.projects import write_models
from benchmarks.targets import LINEAR

TABLE = "{{ config(materialized='table') }}\n"
LOOP = """
variables: {seen: []}
activities:
  - {name: all, lookup: "select range as id from range(%d)"}
  - {name: kept, filter: {items: "{{ activities.all.rows }}", condition: "{{ item.id >= 0 }}"}}
  - name: each
    for_each: {items: "{{ activities.kept.rows }}", activities: [{name: add, append: {seen: "{{ item.id }}"}}]}
  - {name: end, fail: "saw {{ variables.seen | length }}"}
"""
BUILD_BY_API = "import sqlpipe; print(sum(step.status.is_good for step in sqlpipe.Project().build().steps), 'good')"


def _growth(folder, make, size, unit):
    """Makes both projects, and gives a function from a command to its row. `prints` may hold the size as `{n}`."""
    size = 10 * scaled(size // 10, 3)
    for count in (size, size // 10):
        write_profile(folder / str(count))
        make(folder / str(count), count)

    def row(arguments, prints, *, title="", program=(SQLPIPE,), afresh=False, status=0):
        def contender(name, count):
            home, said = folder / str(count), prints.format(n=count, last=count - 1, more=count + 1)
            prepare = partial(remove, *[home / "warehouse.duckdb", home / ".sqlpipe"] * afresh)
            return Contender(name, [*program, *arguments.split()], home, prepare, prints=said, statuses=[status])

        ours, floor = contender("sqlpipe", size), contender(f"{size // 10:,}", size // 10)
        return Row(f"{title or f'`{arguments}`'}, {size:,} {unit}", ours, floor, targets=[LINEAR], runs=1)

    return row


def _ref(number):
    return f"{{{{ ref('m{number}') }}}}"


def _chain(folder, count):
    for number in range(count):
        sql = f"select depth + 1 as depth from {_ref(number - 1)}" if number else "select 0 as depth"
        write(folder / f"models/m{number}.sql", TABLE + sql)


def _parents(folder, count):
    for number in range(count):
        write(folder / f"models/m{number}.sql", f"{TABLE}select {number} as id")
    write(folder / "models/every.sql", TABLE + " union all ".join(f"from {_ref(each)}" for each in range(count)))


def _incremental(folder, count):
    for number in range(count):
        sql = f"from {_ref(number // 2)}" if number else "select 1 as id, now() as seen_at"
        write(folder / f"models/m{number}.sql", "{{ config(materialized='incremental', unique_key='id') }}\n" + sql)


def _tests(folder, count):
    models = []
    for number in range(-(-count // 10)):
        sql = f"from {_ref(number // 2)}" if number else "select 1 as a, 2 as b, 3 as c, 4 as d"
        write(folder / f"models/m{number}.sql", TABLE + sql)
        columns = [{"name": name, "data_tests": ["unique", "not_null"]} for name in "abcd"]
        related = {"to": f"ref('m{number // 2}')", "field": "a"}
        columns[0]["data_tests"] += [{"accepted_values": {"values": [1]}}, {"relationships": related}]
        models.append({"name": f"m{number}", "columns": columns})
    write(folder / "models/schema.yml", yaml.safe_dump({"models": models}))


def _columns(folder, count):
    def listed(field):
        return ", ".join(field.format(number, (number + 1) % count) for number in range(count))

    write(folder / "models/m0.sql", f"{TABLE}select {listed('{0} as c{0}')}")
    halves = f"select {listed('case when c{0} > 0 then c{0} / 2 else c{1} end as c{0}')} from {_ref(0)}"
    sums = f"select {listed('round(sum(h.c{0} + m.c{0}), 2) as s{0}')} from h join {_ref(0)} as m using (c0)"
    write(folder / "models/m1.sql", f"{TABLE}with h as ({halves}) {sums} group by m.c1")


def _activities(folder, count):
    totals = ["{{ 1 }}", *(f"{{{{ activities.a{number}.total + 1 }}}}" for number in range(count - 1))]
    steps = [{"name": f"a{number}", "set": {"total": total}} for number, total in enumerate(totals)]
    last = {"name": "end", "log": "saw {{ variables.total }}"}
    write(folder / "pipelines/job.yml", yaml.safe_dump({"activities": [*steps, last]}))


def _loop(folder, count):
    write(folder / "pipelines/job.yml", LOOP % count)


def _adf_loop(folder, count):
    def activity(name, kind, after=None, **properties):
        needs = [{"activity": after, "dependencyConditions": ["Succeeded"]}] if after else []
        return {"name": name, "type": kind, "dependsOn": needs, "typeProperties": properties}

    add = activity("add", "AppendVariable", variableName="seen", value="@item()")
    activities = [
        activity("kept", "Filter", items=f"@range(0, {count})", condition="@greaterOrEquals(item(), 0)"),
        activity("each", "ForEach", "kept", items="@activity('kept').output.Value", activities=[add]),
        activity("end", "Fail", "each", message="saw @{length(variables('seen'))}", errorCode="1"),
    ]
    properties = {"variables": {"seen": {"type": "Array"}}, "activities": activities}
    write(folder / "pipeline/job.json", json.dumps({"name": "job", "properties": properties}))


@workload(4)
def wide_project(folder):
    row = _growth(folder, write_models, 2000, "models")
    yield row("ls", "m{last}")
    yield row("check", "No problems")
    yield row("build", "{more:,} succeeded", afresh=True)
    yield row("", "{more} good", title="`Project().build()`", program=(PYTHON, "-c", BUILD_BY_API), afresh=True)


@workload(4, "wide_chain", make=_chain, size=500, unit="models in a chain", prints="{n:,} succeeded")
@workload(4, "wide_parents", make=_parents, size=500, unit="parents of one model", prints="every ({n:,} rows")
@workload(4, "wide_tests", make=_tests, size=5000, unit="tests", prints="Succeeded relationships_m0")
def wide_graph(folder, make, size, unit, prints):
    yield _growth(folder, make, size, unit)("build", prints)


@workload(4)
def wide_incremental(folder):
    row = _growth(folder, _incremental, 500, "incremental models")
    yield row("build", "{n:,} succeeded")
    yield row("build", "m{last} (1 row", title="A second `build`")


@workload(4)
def wide_model(folder):
    yield _growth(folder, _columns, 300, "columns")("compile --to postgres", "s{last}")


@workload(4)
def wide_pipeline(folder):
    yield _growth(folder, _activities, 1000, "activities")("run job", "saw {n}")


@workload(4)
def wide_loop(folder):
    row = _growth(folder, _loop, 100_000, "items filtered, looped over and appended")
    yield row("run job", "saw {n}", status=1)
    # The only run's id starts with its century.
    yield row("runs 20", "saw {n}", title="`runs RUN`")
    yield row("retry", "saw {n}", status=1)


@workload(4)
def wide_adf_loop(folder):
    yield _growth(folder, _adf_loop, 100_000, "items in ADF's Filter and ForEach")("run job", "saw {n}", status=1)
