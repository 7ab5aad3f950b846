"""The same scripts on DuckDB and on real Spark, which reads and writes text with Hive's own code."""

import gzip
from pathlib import Path

import pytest
from hives import DATA, Hive

TABLES = r"""
CREATE EXTERNAL TABLE sales (id INT, who STRING, city STRING, total DECIMAL(6,2), tags STRING, `date` DATE)
ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' LINES TERMINATED BY '10' LOCATION '/sales'
TBLPROPERTIES ("skip.header.line.count" = "1");
CREATE EXTERNAL TABLE odd (id INT, flag BOOLEAN, day DATE, seen TIMESTAMP, price DECIMAL(4,2), tags ARRAY<STRING>,
  sizes MAP<STRING, INT>, point STRUCT<x: INT, y: STRING>) LOCATION '/odd';
CREATE VIEW by_year (`year`, n) AS SELECT year(`date`), count(*) FROM sales GROUP BY year(`date`);
"""
SALES = {
    "a.csv": b"\xef\xbb\xbfheader\r\n1,ann,Oslo,10.5,a;b,2023-12-31\r\n2,bob,Oslo,20,a,2024-01-01,extra\r\n",
    "b.csv.gz": gzip.compress(b"header\n3,cy,\\N,,\\N,2024-01-02\n4,ann,Oslo,5,c,2024-02-01"),
    "_SUCCESS": b"not\ndata",
    "empty.csv": b"",
}
ODD = (
    "1|TRUE|2024-01-02|2024-01-02 03:04:05|1.5|a\2b|k\0031\2l\2k\0032|1\2x\n"
    "2.9|false|soon|never|100|||\n"
    "\n"
    " 3|1|\\N|\\N|2.345|\\N|\\N|\\N\n"
    "007\n"
)


@pytest.fixture(params=["duckdb", "spark"])
def hive(request, tmp_path):
    return Hive(tmp_path, request.getfixturevalue("spark") if request.param == "spark" else None)


def cases(name):
    return Path(__file__).with_name(name).read_text().partition("\n")[2].strip()


def test_expressions(hive):
    expected = dict(line.split("  =>  ") for line in cases("expressions.txt").splitlines())
    hive.script(f"INSERT OVERWRITE DIRECTORY '{DATA}/out' SELECT {', '.join(expected)}")
    assert dict(zip(expected, hive.lines("out")[0].split("\x01"), strict=True)) == expected


def test_queries(hive):
    for name, content in SALES.items():
        hive.write(f"lake/data/sales/{name}", content)
    hive.write("lake/data/odd/rows", ODD.replace("|", "\x01").encode())
    expected = {query: rows for query, *rows in map(str.splitlines, cases("queries.txt").split("\n\n"))}
    layout = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ','"
    hive.script(TABLES + "".join(f"INSERT OVERWRITE DIRECTORY '/{n}' {layout} {q};\n" for n, q in enumerate(expected)))
    for number, (query, rows) in enumerate(expected.items()):
        arranged = list if "LIMIT" in query else sorted
        assert arranged(hive.lines(str(number))) == arranged(rows), query


def test_escapes_and_line_ends(hive):
    hive.write("lake/data/in/rows", b"a@,b,c@@,-\r\n@x,\0,1\rlast@\n\r\n")
    layout = "ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' ESCAPED BY '@!' NULL DEFINED AS '-'"
    hive.script(
        f"""CREATE EXTERNAL TABLE t (a STRING, b VARCHAR(2), n INT) {layout} LOCATION '/in';
        INSERT OVERWRITE DIRECTORY '/out' {layout} SELECT *, length(a), a AS again FROM t"""
    )
    assert hive.lines("out") == ["a@,b,c@@,-,3,a@,b", "x,\0,1,1,x", "last@@,-,-,5,last@@", ",-,-,0,"]


def test_partitions(hive):
    hive.write("lake/data/t/k=found/n=1/rows", "0\n")
    hive.write("lake/data/t/k=later/n=1/rows", "8\n")
    hive.write("lake/data/elsewhere/rows", "9\n")
    hive.script(
        """
        SET hivevar:n = ${hiveconf:first};
        CREATE EXTERNAL TABLE t (id INT) PARTITIONED BY (k STRING, n INT) LOCATION '${hiveconf:home}/t';
        INSERT OVERWRITE DIRECTORY '/before' SELECT count(*) FROM t;
        INSERT INTO t PARTITION (k, n) SELECT 7, 'found', 1;
        MSCK REPAIR TABLE t;
        ALTER TABLE t ADD IF NOT EXISTS PARTITION (k = 'far', n = 2) LOCATION '/elsewhere';
        INSERT INTO t PARTITION (k, n) VALUES (1, 'a/b: é', 1), (2, '', NULL), (3, 'old', 1), (4, 'NULL', 1);
        FROM (SELECT 5 AS id) one
          INSERT OVERWRITE TABLE t PARTITION (k = 'old', n) SELECT id, ${n}
          INSERT INTO TABLE t PARTITION (k = 'found', n = 1) SELECT id + 1;
        INSERT OVERWRITE DIRECTORY '/after' SELECT concat_ws(' ', cast(id AS string), k, cast(n AS string)) FROM t
        """,
        defines={"home": DATA, "first": 1},
    )
    assert hive.lines("before") == ["0"]
    assert sorted(hive.lines("after")) == [
        "0 found 1",
        "1 a/b: é 1",
        "2 __HIVE_DEFAULT_PARTITION__",
        "4 NULL 1",
        "5 old 1",
        "6 found 1",
        "7 found 1",
        "8 later 1",
        "9 far 2",
    ]
    assert hive.partitions("t") == {
        "k=found/n=1": ["0", "6", "7"],
        "k=a%2Fb%3A é/n=1": ["1"],
        "k=__HIVE_DEFAULT_PARTITION__/n=__HIVE_DEFAULT_PARTITION__": ["2"],
        "k=old/n=1": ["5"],
        "k=NULL/n=1": ["4"],
        "k=later/n=1": ["8"],
    }


def test_each_engine_reads_the_parquet_and_orc_of_the_other(tmp_path, spark):
    columns = "(id BIGINT, price DECIMAL(5,2), seen TIMESTAMP, tags ARRAY<STRING>) PARTITIONED BY (k INT)"
    tables = "".join(
        f"CREATE EXTERNAL TABLE IF NOT EXISTS {kind}_rows {columns} STORED AS {kind} LOCATION '/{kind}';"
        for kind in ("parquet", "orc")
    )
    write = "INSERT INTO {kind}_rows PARTITION (k) SELECT ${{k}}, 1.5, '2024-01-02 03:04:05', array('a'), ${{k}};"
    read = "MSCK REPAIR TABLE parquet_rows; MSCK REPAIR TABLE orc_rows; INSERT OVERWRITE DIRECTORY '/out'"
    read += " ROW FORMAT DELIMITED FIELDS TERMINATED BY ',' SELECT * FROM parquet_rows UNION ALL SELECT * FROM orc_rows"
    writes = write.format(kind="parquet") + write.format(kind="orc")
    rows = [f"{k},1.50,2024-01-02 03:04:05,a,{k}" for k in "1122"]
    Hive(tmp_path).script(tables + writes, variables={"k": 1})
    (hive := Hive(tmp_path, spark)).script(tables + writes + read, variables={"k": 2})
    assert sorted(hive.lines("out")) == rows
    (hive := Hive(tmp_path)).script(read)
    assert (sorted(hive.lines("out")), hive.files("out")) == (rows, [Path("000000_0")])
