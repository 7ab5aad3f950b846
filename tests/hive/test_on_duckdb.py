"""Writes, the metastore and refusals, with no cluster."""

import pytest
from factories import activity, reference
from hives import DATA, Hive
from hypothesis import given, settings
from hypothesis import strategies as st

NUMBERS = "CREATE EXTERNAL TABLE IF NOT EXISTS t (n INT) LOCATION '/t';\n"


@pytest.fixture
def hive(tmp_path):
    return Hive(tmp_path)


def test_tables_outlast_a_script_and_a_managed_one_takes_its_files_with_it(hive):
    hive.script(
        """
        CREATE DATABASE shop; USE shop;
        CREATE TABLE draft STORED AS ORC AS SELECT 1 AS n, map('a', named_struct('b', 1.5)) AS m, 'abc';
        ALTER TABLE draft RENAME TO kept;
        CREATE VIEW v AS SELECT m['a'].b, cast(`_c2` AS VARCHAR(2)) AS short FROM kept;
        CREATE TABLE parts (n INT) PARTITIONED BY (k INT);
        INSERT INTO parts (k, n) VALUES (1, 10), (2, 20), (3, 30);
        ALTER TABLE parts DROP PARTITION (k = 1); TRUNCATE TABLE parts PARTITION (k = 2);
        """
    )
    assert hive.partitions("hive/warehouse/shop.db/parts") == {"k=3": ["30"]}
    step = hive.script("INSERT OVERWRITE DIRECTORY '/out' SELECT * FROM shop.v; DROP DATABASE shop CASCADE")
    assert (hive.lines("out"), step.rows, hive.files("hive")) == (["1.5\x01ab"], 1, [])


def test_partitions_that_where_rules_out_are_not_read(hive):
    hive.write("lake/data/t/k=1/rows", b"caf\xe9\n")
    hive.write("lake/data/t/k=2/rows.gz", "not gzip")
    hive.script(
        """CREATE EXTERNAL TABLE t (s STRING) PARTITIONED BY (k INT) LOCATION '/t'; MSCK REPAIR TABLE t;
        INSERT OVERWRITE DIRECTORY '/out' SELECT a.s FROM t a JOIN t b ON a.k = b.k
        WHERE a.k < 2 AND b.k IN (1) AND a.s > ''"""
    )
    assert hive.lines("out") == ["caf\ufffd"]
    outer = "SELECT * FROM t a LEFT JOIN t b ON a.k = b.k WHERE a.k = 1 AND b.k IS NULL"
    assert "cannot be read as gzip" in hive.script(outer, ok=False).error


def test_a_failed_statement_leaves_every_destination_as_it_was(hive):
    hive.script(f"{NUMBERS} INSERT INTO t VALUES (1); INSERT INTO t VALUES (2)")
    both = "FROM t INSERT OVERWRITE TABLE t SELECT 3 INSERT OVERWRITE DIRECTORY '/out' SELECT (SELECT n FROM t)"
    assert "data/job.hql:2" in hive.script(f"-- two rows\n{both}", ok=False).error
    assert (hive.lines("t"), hive.files("out")) == (["1", "2"], [])
    assert [file.name for file in hive.files("t")] == ["000000_0", "000000_0_copy_1"]
    hive.script("INSERT OVERWRITE TABLE t SELECT sum(n) FROM t")
    assert hive.lines("t") == ["3"]


def test_a_retry_appends_once_and_a_failed_script_keeps_the_files_that_it_loaded(hive):
    log = hive.write("lake/data/in/a.log", "1\n")
    script = f"""{NUMBERS} DROP TABLE IF EXISTS raw; CREATE TABLE raw (n INT);
        LOAD DATA INPATH '{DATA}/in/*.log' OVERWRITE INTO TABLE raw; INSERT INTO t SELECT * FROM raw;"""
    assert "unknown table" in hive.script(f"{script} SELECT * FROM later", ok=False, retries=2).error
    assert (hive.lines("t"), log.exists()) == (["1"], True)
    hive.script(script)
    assert (hive.lines("t"), log.exists()) == (["1", "1"], False)


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("!touch made", "'!' is refused"),
        ("dfs -rm -r /t", "'dfs' is refused"),
        ("ADD JAR /x.jar", "'ADD JAR' is refused"),
        ("CREATE TEMPORARY FUNCTION f AS 'a.B'", "is refused"),
        ("SELECT TRANSFORM (n) USING 'cat' AS m FROM t", "TRANSFORM is refused"),
        ("SELECT `reflect`('java.lang.System', 'getenv')", "() is refused"),
        ("SELECT * FROM t LATERAL VIEW read_text('profiles.yml') f AS c", "function read_text()"),
        ("SELECT '${env:HOME}'", "${env:HOME} is not supported"),
        ("SELECT '${hiveconf:unset}'", "${hiveconf:unset} has no value"),
        ("INSERT OVERWRITE LOCAL DIRECTORY '/out' SELECT 1", "OVERWRITE LOCAL DIRECTORY"),
        ("LOAD DATA LOCAL INPATH 'profiles.yml' INTO TABLE t", "LOAD DATA LOCAL"),
        ("CREATE TABLE u (n INT) LOCATION 'file:///out'", "is not in the script's storage"),
        (f"CREATE TABLE u (n INT) LOCATION '{DATA}/../..'", "is not inside the folder"),
        (f"LOAD DATA INPATH '{DATA}/a' INTO TABLE t; LOAD DATA INPATH 'wasb://data@b/a' INTO TABLE t", "two storage"),
        ("CREATE TABLE u (n INT) STORED AS AVRO", "STORED AS AVRO"),
        ("CREATE TABLE u (n INT) ROW FORMAT SERDE 'a.OpenCSVSerde'", "OpenCSVSerde"),
        ("CREATE TABLE u (n INT) TBLPROPERTIES ('skip.footer.line.count' = '1')", "skip.footer.line.count"),
        ("CREATE TABLE u (n CHAR(2))", "the type CHAR"),
        ("SET hive.exec.compress.output=true", "hive.exec.compress.output=true is not supported"),
        ("SELECT * FROM t NATURAL JOIN t", "NATURAL is not supported"),
        ("SELECT n FROM", "job.hql:3"),
    ],
)
def test_refused_by_name_before_any_statement_runs(hive, statement, complaint):
    error = hive.script(f"{NUMBERS}INSERT INTO t VALUES (1);\n{statement};", ok=False).error
    assert complaint in error
    assert ("data/job.hql:3" in error, hive.files("t")) == (True, [])


@pytest.mark.parametrize(
    ("statement", "complaint"),
    [
        ("SELECT 1,\n m FROM t", "job.hql:3: unknown column 'm'"),
        ("SELECT n, count(*) FROM t", "'n' is neither in GROUP BY nor inside an aggregate"),
        ("SELECT split('a|b', '|')", "matches empty text"),
        ("INSERT INTO t SELECT 1, 2", "the query gives 2 columns, and the table takes 1"),
        ("INSERT INTO t PARTITION (k = 1) SELECT 1", "not partitioned by 'k'"),
        (f"INSERT OVERWRITE DIRECTORY '{DATA}/' SELECT 1", "this would delete all that is in 'data'"),
        ("SELECT * FROM `profiles.yml`", "cannot name a table"),
        (f"SELECT {'abs(' * 2000}1{')' * 2000}", "nests too deeply"),
    ],
    ids=lambda text: text[:30],
)
def test_mistakes(hive, statement, complaint):
    assert complaint in hive.script(NUMBERS + statement, ok=False).error


@settings(max_examples=8)
@given(st.lists(st.text(st.characters(codec="utf-8", exclude_categories=["Cc"]), min_size=1, max_size=8), max_size=6))
def test_any_text_is_kept_as_a_value_and_as_a_partition(tmp_path_factory, texts):
    texts = [each for each in texts if each != "\\N"]
    (hive := Hive(tmp_path_factory.mktemp("hive"))).write(
        "lake/data/in/rows", "".join(f".{e}\n" for e in texts).encode()
    )
    hive.script(
        """CREATE EXTERNAL TABLE raw (s STRING) LOCATION '/in'; CREATE TABLE t (s STRING) PARTITIONED BY (k STRING);
        INSERT INTO t SELECT substr(s, 2), substr(s, 2) FROM raw; INSERT OVERWRITE DIRECTORY '/out' SELECT * FROM t"""
    )
    assert sorted(hive.lines("out")) == sorted(f"{each}\x01{each}" for each in texts)


def test_a_script_and_its_tables_in_a_store(shop, object_lake):
    script = """DROP TABLE IF EXISTS raw; CREATE TABLE raw (n INT); LOAD DATA INPATH '/in' INTO TABLE raw;
        CREATE EXTERNAL TABLE IF NOT EXISTS t (n INT) PARTITIONED BY (k INT) STORED AS PARQUET LOCATION '/t';
        INSERT INTO t SELECT n, n % 2 FROM raw; INSERT OVERWRITE DIRECTORY '/out' SELECT sum(n * k) FROM t"""
    object_lake.put("data/job.hql", script.encode())
    for rows in (b"1\n2\n", b"3\n"):
        object_lake.put("data/in/rows", rows)
        shop.run([{"name": "job", "hive": {"storage": "lake", "script": "data/job.hql"}}])
    assert object_lake.get("data/out/000000_0") == b"4\n"
    assert "data/in/rows" not in object_lake.names()


def test_an_inline_query_takes_the_storage_of_its_cluster(factory):
    storage = {"linkedServiceName": reference("lake", "LinkedService")}
    factory.add("linkedService", "cluster", type="HDInsight", typeProperties=storage)
    query = "INSERT OVERWRITE DIRECTORY 'wasbs://box@a/out'\r\nSELECT concat('${hiveconf:a}', '${b}', '${hivevar:c}');"
    given = {"defines": {"a": "@pipeline().Pipeline"}, "variables": {"b": 2}, "arguments": ["--hivevar", "c=3"]}
    cluster = {"linkedServiceName": reference("cluster", "LinkedService")}
    factory.go(activity("h", "HDInsightHive", None, cluster, query=query, getDebugInfo="Failure", **given))
    assert factory.lake("box/out")["000000_0"] == b"p23\n"


def test_a_comment_ends_at_a_bare_carriage_return(tmp_path):
    (hive := Hive(tmp_path)).script("-- one row\rINSERT OVERWRITE DIRECTORY '/out' SELECT 1\r")
    assert hive.lines("out") == ["1"]


def test_check_reads_the_scripts_that_are_here(factory):
    def hive(name, storage, path):
        keys = {"scriptLinkedService": reference(storage, "LinkedService"), "defines": {"x": "@pipeline().RunId"}}
        cluster = {"linkedServiceName": reference("cluster", "LinkedService")}
        return activity(name, "HDInsightHive", None, cluster, scriptPath=path, **keys)

    sound = """SET hive.default.fileformat=${hiveconf:x};
        CREATE TABLE t (n INT) ROW FORMAT DELIMITED FIELDS TERMINATED BY '${hiveconf:x}' LOCATION '${hiveconf:x}';
        SELECT n FROM t_${hiveconf:x} LIMIT ${hiveconf:x};"""
    factory.write("lake/box/sound.hql", sound)
    factory.write("lake/box/bad.hql", "SELECT 1 FRUM t x;\nADD JAR a.jar;\nSELECT xpath('${x}');\nSELECT ${y};")
    home = factory.folder / ("imported" if factory.is_imported else "export")
    factory.write(home / ".sqlpipe/sandbox/unbound/box/a.hql", "DELETE FROM t")
    factory.add("pipeline", "good", activities=[hive("a", "lake", "box/sound.hql"), hive("b", "lake", "box/later.hql")])
    factory.add("pipeline", "bad", activities=[hive("a", "lake", "box/bad.hql"), hive("b", "unbound", "box/a.hql")])
    with factory.project() as project:
        bad, good = sorted(project.check().pipelines, key=lambda each: each.name)
    assert (good.problems, bad.linked_services) == ([], ["cluster", "unbound"])
    expected = ["bad.hql:1: the HiveQL at", "bad.hql:2: 'ADD JAR'", "bad.hql:3: the function xpath", "bad.hql:4: ${y}"]
    for part, problem in zip([*expected, "a.hql:1: the HiveQL at"], bad.problems, strict=True):
        assert part in problem


def test_check_judges_a_query_by_its_engine(shop):
    shop.profile(lake={"type": "files", "path": "lake"}, cluster={"type": "spark", "url": "sc://127.0.0.1:1"})
    on_duckdb = {"storage": "lake", "query": "SELECT xpath('a', 'b')"}
    steps = [{"name": "here", "hive": on_duckdb}, {"name": "there", "hive": on_duckdb | {"connection": "cluster"}}]
    shop.write("pipelines/job.yml", {"activities": steps})
    with shop.api as project:
        [problem] = project.check().problems
    assert "the query of 'here':1: the function xpath(), on DuckDB" in problem
