"""A flow among other activities: beside itself, out of time, and with secrets."""

from factories import activity, expression
from test_exports import PEOPLE, SOURCE, add_flow, execute


def test_flows_in_a_parallel_loop_lose_no_row(export):
    export.write("lake/in/people.csv", PEOPLE)
    export.files("people", "in/people.csv")
    export.files("out", "out/done/")
    export.table("table", "people")
    script = "src derive(id = id + $n) ~> d d sink() ~> dst d sink() ~> file"
    add_flow(export, "parameters{ n as integer }\n" + SOURCE + script, src="people", dst="table", file="out")
    inner = execute(parameters={"n": expression("@mul(item(), 10)")})
    export.go(activity("each", "ForEach", items=expression("@range(0, 6)"), batchCount=6, activities=[inner]))
    wanted = [(tens * 10 + id,) for tens in range(6) for id in (1, 2, 3)]
    assert (export.sql("select id from dbo.people order by 1"), len(export.lake("out"))) == (wanted, 6)


def test_a_flow_that_runs_out_of_time_writes_nothing(shop):
    script = "source() ~> src src aggregate(n = sum(range % 7)) ~> a a sink() ~> dst"
    flow = {
        "script": script,
        "datasets": {"src": {"query": "from range(10000000000000)"}, "dst": {"path": "out/n.csv"}},
    }
    run = shop.run([{"name": "it", "timeout": 1, "dataflow": flow}], ok=False)
    assert "timed out" in run.error
    assert not list(shop.folder.glob("out/*.csv"))


def test_a_secret_parameter_is_not_shown(shop):
    script = """parameters{ key as string }
        source() ~> src src derive(key = $key) ~> d d assert(expectTrue(false(), false, 'a', null, key), abort: true)
        ~> a a sink() ~> dst"""
    datasets = {"src": {"query": "select 1 as id"}, "dst": {"table": "out"}}
    flow = {"script": script, "parameters": {"key": "{{ params.key }}"}, "datasets": datasets}
    job = {"parameters": {"key": {"secure": True}}, "activities": [{"name": "it", "dataflow": flow}]}
    shop.write("pipelines/job.yml", job)
    for *command, code in (
        ("run", "job", 1),
        ("compile", "job", 0),
        ("preview", "it", "d", 0),
        ("preview", "it", "a", 1),
    ):
        reply = shop.cli(*command, "-p", "key=hun'ter2222", code=code)
        assert "ter2222" not in reply.out + reply.err, command
