"""Order, conditions, containers and variables."""

import datetime as dt
from decimal import Decimal

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

OK, FAIL = {"wait": 0}, {"fail": "no"}


def statuses(run):
    return {step.path: step.status for step in run.steps}


def note(value):
    return {"name": "note", "append": {"seen": value}}


def test_an_activity_follows_the_one_above_and_a_failure_skips_the_rest(shop):
    run = shop.run(
        [{"name": "a", **OK}, {"name": "b", **FAIL}, {"name": "c", **OK}, {"name": "d", "depends_on": [], **OK}],
        ok=False,
    )
    assert statuses(run) == {"a": "Succeeded", "b": "Failed", "c": "Skipped", "d": "Succeeded"}


MEETS = {"succeeded": {"Succeeded"}, "failed": {"Failed"}, "skipped": {"Skipped"}, "completed": {"Succeeded", "Failed"}}


@settings(max_examples=30)
@given(st.data())
def test_any_graph_of_conditions_gives_the_statuses_that_the_rules_say(shop, data):
    activities, expected, is_ok = [], {}, True
    for name in "abcdef":
        conditions = st.lists(st.sampled_from(sorted(MEETS)), min_size=1, unique=True)
        needs = data.draw(st.dictionaries(st.sampled_from(list(expected)), conditions, max_size=2)) if expected else {}
        fails, may_fail = data.draw(st.booleans()), data.draw(st.booleans())
        runs = all(any(expected[other] in MEETS[word] for word in words) for other, words in needs.items())
        expected[name] = "Skipped" if not runs else "Failed" if fails else "Succeeded"
        is_ok &= may_fail or expected[name] != "Failed"
        activities.append({"name": name, "depends_on": needs, "allow_failure": may_fail, **(FAIL if fails else OK)})
    assert statuses(shop.run(data.draw(st.permutations(activities)), ok=is_ok)) == expected


def test_an_allowed_failure_lets_the_next_activity_run_and_see_it(shop):
    run = shop.run([{"name": "a", "allow_failure": True, **FAIL}, note("{{ activities.a.error.message }}")])
    assert run.step("a").status == "Failed"
    assert run.variables["seen"] == ["no"]


def test_independent_activities_run_together(shop):
    meet = [
        {
            "name": name,
            "depends_on": [],
            "timeout": 20,
            "command": ["sh", "-c", f"touch {name}; until [ -e {other} ]; do sleep 0.01; done"],
        }
        for name, other in ("ab", "ba")
    ]
    assert set(statuses(shop.run(meet)).values()) == {"Succeeded"}


@pytest.mark.parametrize(("fails", "seen"), [(False, ["good"]), (True, ["loop[0]/inner inner"])])
def test_on_success_and_on_failure(shop, fails, seen):
    loop = {"name": "loop", "for_each": {"items": [1], "activities": [{"name": "inner", **(FAIL if fails else OK)}]}}
    handlers = {"on_success": [note("good")], "on_failure": [note("{{ error.path }} {{ error.activity }}")]}
    shop.write("pipelines/p.yml", {"activities": [loop], **handlers})
    assert shop.run("p", ok=not fails).variables["seen"] == seen


def test_parameters_take_their_types_and_defaults(shop):
    shop.write(
        "pipelines/p.yml",
        """
        parameters:
          day: {type: date, default: "{{ now().date() }}"}
          before: {type: date, default: "{{ params.day - timedelta(days=1) }}"}
          code: {type: text}
          n: 3
          price: {type: decimal}
          ids: {type: list}
          dry: {type: boolean, default: no}
          note: {type: text, default: null}
        activities:
          - {name: keep, set: {all: "{{ params }}"}}
        """,
    )
    given = ("code=007", "n=4", "price=1.10", 'ids=[1, "a"]')
    reply = shop.cli("run", "p", "--json", "--now", "2027-03-01T01:00:00+02:00", *(f"-p{pair}" for pair in given))
    assert reply.json["variables"]["all"] == {
        "day": "2027-02-28",
        "before": "2027-02-27",
        "code": "007",
        "n": 4,
        "price": Decimal("1.10"),
        "ids": [1, "a"],
        "dry": False,
        "note": None,
    }


def test_values_keep_their_type_and_text_is_never_parsed_again(shop):
    values = {"list": "{{ [1, 2] }}", "text": "{{ '[1, 2]' }}", "mixed": "{{ 1 }}{{ 2 }}", "date": "{{ now().date() }}"}
    values |= {"jinja": "{{ '{{ 7 * 7 }}' }}", "key": "{{ {'values': 5, 'items': 6}.values }}"}
    run = shop.run([{"name": "a", "set": values}, {"name": "b", "set": {"again": "<{{ variables.jinja }}>"}}])
    assert isinstance(run.variables.pop("date"), dt.date)
    assert run.variables == {
        "list": [1, 2],
        "text": "[1, 2]",
        "mixed": "12",
        "jinja": "{{ 7 * 7 }}",
        "key": 5,
        "again": "<{{ 7 * 7 }}>",
    }


def test_containers_nest_freely(shop):
    switch = {"value": "{{ item }}", "cases": {1: [note("one")], "no": [note("norway")]}, "default": [note("other")]}
    choice = {"condition": "{{ item != 2 }}", "then": [{"name": "which", "switch": switch}], "else": [note("two")]}
    inner = {"name": "inner", "for_each": {"items": "{{ item }}", "activities": [{"name": "choice", "if": choice}]}}
    outer = {"name": "outer", "for_each": {"items": [[1, 2], [], ["no", 3]], "activities": [inner]}}
    run = shop.run(
        [{"name": "again", "until": {"condition": "{{ variables.seen | length > 4 }}", "activities": [outer]}}]
    )
    assert run.variables["seen"] == ["one", "two", "norway", "other"] * 2
    assert run.step("again[1]/outer[2]/inner[0]/choice/which/note").output == {"seen": "norway"}


def test_there_is_no_limit_of_80_activities(shop):
    assert shop.run([{"name": f"a{n}", "append": {"seen": n}} for n in range(1200)]).variables["seen"] == list(
        range(1200)
    )


def test_parallel_iterations_have_their_own_variables_and_append_in_item_order(shop):
    body = [
        {"name": "own", "set": {"mine": "{{ item }}"}},
        {"name": "nap", "wait": "{{ (8 - item) / 100 }}"},
        note("{{ variables.mine }}"),
    ]
    run = shop.run(
        [
            {"name": "s", "set": {"mine": "outer"}},
            {"name": "loop", "for_each": {"items": "{{ range(8) }}", "parallel": 8, "activities": body}},
        ]
    )
    assert run.variables == {"mine": "outer", "seen": list(range(8))}


@pytest.mark.parametrize(("on_error", "seen", "failed"), [("continue", [1, 3], [2, 4]), ("stop", [1], [2])])
def test_a_failed_iteration(shop, on_error, seen, failed):
    body = [
        {"name": "odd", "if": {"condition": "{{ item is even }}", "then": [{"name": "f", **FAIL}]}},
        note("{{ item }}"),
    ]
    run = shop.run(
        [{"name": "loop", "for_each": {"items": [1, 2, 3, 4], "on_error": on_error, "activities": body}}], ok=False
    )
    assert (run.variables["seen"], run.step("loop").output) == (seen, {"failed": failed})


def test_a_loop_over_the_variable_that_it_appends_to_ends(shop):
    loop = {"name": "loop", "for_each": {"items": "{{ variables.seen }}", "activities": [note("{{ item + 1 }}")]}}
    assert shop.run([note(1), loop]).variables["seen"] == [1, 2]


def test_a_lookup_is_never_truncated_and_pages_with_batch(shop):
    run = shop.run(
        [
            {"name": "all", "lookup": "select range as id, range::text as values from range(12345)"},
            {
                "name": "pages",
                "for_each": {
                    "items": "{{ activities.all.rows }}",
                    "batch": 5000,
                    "activities": [note("{{ [item | length, item[-1].values] }}")],
                },
            },
            {"name": "few", "filter": {"items": "{{ activities.all.rows }}", "condition": "{{ item.id % 5000 == 1 }}"}},
            {
                "name": "facts",
                "set": {
                    "facts": "{{ [activities.all.count, activities.all.first.id, "
                    "activities.all.rows[-2].id, activities.few.count] }}"
                },
            },
        ]
    )
    assert run.variables == {"seen": [[5000, "4999"], [5000, "9999"], [2345, "12344"]], "facts": [12345, 0, 12343, 3]}
    assert len(shop.cli("runs", run.run_id, "--json").steps["all"]["output"]["rows"]) == 12345


def test_a_lookup_with_no_rows(shop):
    assert shop.run([{"name": "none", "lookup": "select 1 where false"}]).steps[0].output == {
        "rows": [],
        "first": None,
        "count": 0,
    }


def test_a_child_pipeline_gets_parameters_and_gives_its_variables(shop):
    shop.write(
        "pipelines/double.yml",
        {
            "parameters": {"n": {"type": "integer"}},
            "activities": [{"name": "s", "set": {"twice": "{{ params.n * 2 }}"}}],
        },
    )
    call = {"name": "call", "pipeline": {"name": "double", "parameters": {"n": "21"}}}
    assert shop.run([call, note("{{ [activities.call.variables.twice, activities.call.twice] }}")]).variables == {
        "seen": [[42, 42]]
    }


def test_a_child_that_is_not_waited_for_is_a_run_of_its_own(shop):
    shop.write("pipelines/child.yml", {"activities": [{"name": "nap", "wait": 0.2}, {"name": "f", **FAIL}]})
    run = shop.run([{"name": "call", "pipeline": {"name": "child", "wait": False}}])
    assert shop.api.find_run(run.step("call").output["run_id"]).status == "Failed"


def test_retries_stop_at_the_first_success(shop, web):
    web.replies["/flaky"] = [(503, "busy"), (503, "busy"), (200, {"n": 1})]
    step = shop.run([{"name": "get", "retries": 5, "retry_interval": "10 ms", "web": f"{web.url}/flaky"}]).steps[0]
    assert (step.attempts, step.output, len(web.requests)) == (3, {"status": 200, "body": {"n": 1}}, 3)


def test_a_containers_retry_goes_on_from_its_failure(shop, web):
    web.replies["/2"] = [(500, ""), (200, "")]
    body = [note("{{ item }}"), {"name": "get", "web": web.url + "/{{ item }}"}]
    run = shop.run(
        [{"name": "loop", "retries": 1, "retry_interval": 0, "for_each": {"items": [1, 2, 3], "activities": body}}]
    )
    assert ([request.path for request in web.requests], run.variables["seen"]) == (["/1", "/2", "/3", "/2"], [1, 2, 3])


def test_a_pipeline_passes_its_parameters_to_the_datasets_of_its_models(shop):
    shop.write("eu.csv", "n\n1\n")
    shop.write("models/m.sql", "{{ config(materialized='table') }} from {{ dataset('file') }}")
    datasets = {"file": {"path": "{{ region }}.csv", "parameters": ["region"]}}
    shop.write(
        "pipelines/p.yml", {"datasets": datasets, "parameters": ["region"], "activities": [{"name": "b", "build": {}}]}
    )
    assert shop.run("p", {"region": "eu"}).step("b").output["m"]["rows_written"] == 1


def test_now_is_the_clock_of_every_template(shop):
    clocks = {"set": {"days": "{{ [now(), run.started_at, trigger.scheduled_at] | map(attribute='year') | list }}"}}
    shop.write("pipelines/p.yml", {"activities": [{"name": "clocks", **clocks}]})
    assert shop.cli("run", "p", "--now", "2001-02-03", "--json").json["variables"]["days"] == [2001] * 3


def test_a_default_gives_a_parameter_its_type(shop):
    parameters = {"n": {"default": 3}, "on": {"default": True}, "ids": {"default": [1]}}
    values = {"all": "{{ [params.n + 1, params.on, params.ids] }}"}
    shop.write("pipelines/p.yml", {"parameters": parameters, "activities": [{"name": "a", "set": values}]})
    assert shop.run("p", {"n": "4", "on": "false", "ids": "[2]"}).variables["all"] == [5, False, [2]]


def test_a_maps_items_are_a_list_and_variables_are_a_value(shop):
    loop = {"items": "{{ {'a': 1}.items() }}", "activities": [{"name": "keep", "append": {"pairs": "{{ item }}"}}]}
    run = shop.run([{"name": "loop", "for_each": loop}, {"name": "all", "set": {"copy": "{{ variables }}"}}])
    assert run.variables["copy"] == {"pairs": [["a", 1]]}


def test_messages_are_given_as_they_were_written(shop):
    activities = [{"name": "say", "log": "{{ {'a': [1]} }}"}, {"name": "stop", "fail": "no rows"}]
    shop.write("pipelines/p.yml", {"activities": activities, "on_failure": [note("{{ error.message }}")]})
    run = shop.run("p", ok=False)
    assert (run.step("say").output, run.variables["seen"]) == ({"message": '{"a": [1]}'}, ["no rows"])


def test_default_covers_the_output_of_a_branch_that_was_not_taken(shop):
    branch = {"name": "maybe", "if": {"condition": False, "then": [{"name": "rows", "lookup": "select 1 as id"}]}}
    assert shop.run([branch, note("{{ activities.rows.rows[0].id | default(0) }}")]).variables["seen"] == [0]
    assert "no 'rows' here" in shop.run([branch, note("{{ activities.rows.rows[0].id }}")], ok=False).error
