"""Generated expressions give the same values on DuckDB and on a Postgres that sorts text the English way."""

import os
import random
import re

import pytest
from engines import both, rows, same

from sqlpipe.spec.errors import Refused, SqlpipeError

SEEDS = range(int(os.environ.get("SQLPIPE_TEST_SEEDS", "4")))
EXPRESSIONS_A_SEED = 100
# A word in angle brackets is another expression of that kind. Those of a line are separated by semicolons.
LEAVES = {
    "int": "i; j; small; id; 0; 1; 2; (-3); 10; null::int",
    "dec": "d; e; 0.5; 2.25; (-1.005); 100.0",
    "dbl": "y; r::double; 0.1e0; 2.5e0; (i / 4); d::double",
    "text": "s; t; n; written; ''; 'a'; 'B'; 'é '; ','; null::text",
    "bool": "flag; true; false; null::boolean",
    "date": "day; date '2024-02-29'; date '2023-01-31'",
    "time": "ts; ts2; timestamp '2024-03-31 23:59:59.999'",
}
FORMS = {
    "int": """(<int> + <int>); (<int> - <int>); (<int> * <int>); (<int> // nullif(<int>, 0)); (<int> % nullif(<int>, 0))
        abs(<int>); sign(<num>); length(<text>); strpos(<text>, <text>); <bool>::int; <dec>::int; try_cast(<dbl> as int)
        try_cast(<text> as int); (<date> - <date>); date_part(<part>, <moment>); date_diff(<part>, <moment>, <moment>)
        date_sub(<part>, <moment>, <moment>); dayofweek(<moment>); round(<int>, -1); unicode(<text>)
        len(string_split(<text>, <text>))""",
    "dec": """(<dec> + <int>); (<dec> - <dec>); (<dec> * <dec>); round(<dec>, 1); round(<dec>); trunc(<dec>, 2)
        (-<dec>)
        floor(<dec>); ceil(<dec>); try_cast(<num> as decimal(7, 2)); try_cast(<text> as decimal(5, 1))
        (<dec> % nullif(<dec>, 0)); coalesce(<dec>, <int>)""",
    "dbl": """(<num> / <num>); (<dbl> + <num>); (<dbl> * <num>); round(<dbl>); round(<dbl>, 2); floor(<dbl>); abs(<dbl>)
        trunc(<dbl>); sqrt(<num>); (<dbl> % <num>); try_cast(<text> as double); least(<dbl>, <num>); epoch(<moment>)""",
    "text": """(<text> || <any>); concat(<any>, <any>); concat_ws(<text>, <any>, <any>); lower(<text>); upper(<text>)
        trim(<text>); ltrim(<text>, <text>); left(<text>, <int>); right(<text>, <int>); substring(<text>, <int>)
        substring(<text>, <int>, <int>); replace(<text>, <text>, <text>); split_part(<text>, <text>, <int>)
        lpad(<text>, <int> % 20, 'xy'); reverse(<text>); <any>::varchar; strftime(<moment>, '%d %b %Y %H:%M:%S')
        regexp_replace(<text>, '[a-e]+', '-', 'g'); regexp_extract(<text>, '(\\d+)\\D?', 1); md5(<text>)
        (<text>)[<int>]; (string_split(<text>, ','))[<int>]; array_to_string([<text>, <text>], '+')""",
    "bool": """(<num> <op> <num>); (<text> <op> <text>); (<moment> <op> <moment>); (<bool> <op> <bool>); (not <bool>)
        (<bool> and <bool>); (<bool> or <bool>); (<any> is null); (<text> between <text> and <text>)
        (<int> in (<int>, <int>)); (<text> like '%a_%'); (<text> ilike <text> || '%'); contains(<text>, <text>)
        ends_with(<text>, <text>); (<text> is distinct from <text>); (<bool> is not true)
        regexp_matches(<text>, '^\\w')
        ((<int>, <text>) <op> (<int>, <text>))""",
    "date": "<time>::date; (<date> + <int>::int); last_day(<moment>); try_cast(<text> as date)",
    "time": """(<moment> + interval (<int> % 99) <unit>); date_trunc(<part>, <moment>); <date>::timestamp
        try_cast(<text> as timestamp); try_strptime(<text>, '%Y-%m-%d')""",
}
OF_EVERY_KIND = "coalesce(<_>, <_>); nullif(<_>, <_>); greatest(<_>, <_>); case when <bool> then <_> else <_> end"
CHOICES = {
    "num": "<int>; <dec>; <dbl>",
    "moment": "<date>; <time>",
    "any": "<int>; <dec>; <text>; <bool>; <moment>",
    "op": "=; <>; <; <=; >; >=",
    "part": "'year'; 'quarter'; 'month'; 'week'; 'day'; 'hour'; 'minute'; 'second'",
    "unit": "year; month; day; hour; second",
}


def expression(chance, kind, depth):
    if kind in CHOICES:
        forms = CHOICES[kind]
    elif depth and chance.random() < 0.85:
        forms, depth = f"{FORMS[kind]}; {OF_EVERY_KIND.replace('<_>', f'<{kind}>')}", depth - 1
    else:
        forms = LEAVES[kind]
    form = chance.choice(re.split(r"; |\n +", forms))
    return re.sub(r"<([a-z]+)>", lambda inner: expression(chance, inner[1], depth), form)


@pytest.fixture(scope="module")
def engines(tmp_path_factory, postgres_server):
    with both(tmp_path_factory.mktemp("generated"), postgres_server) as projects:
        yield projects


@pytest.mark.parametrize("seed", SEEDS)
def test_no_expression_differs(engines, seed):
    chance, compared, differences = random.Random(seed), 0, []
    for _ in range(EXPRESSIONS_A_SEED):
        sql = f"select {expression(chance, chance.choice(list(FORMS)), 3)} as answer from v order by id"
        try:
            want = rows(engines[0], sql)[1]
        except (SqlpipeError, OverflowError):
            continue  # DuckDB has no answer to match, or one with a year that Python lacks.
        try:
            got = rows(engines[1], sql)[1]
        except Refused:
            continue
        except SqlpipeError as error:
            differences.append((sql, error.message))
            continue
        compared += 1
        if not same(got, want):
            differences.append((sql, [pair for pair in zip(got, want, strict=True) if not same(*pair)]))
    assert not differences, "\n".join(map(str, differences))
    assert compared >= 0.9 * EXPRESSIONS_A_SEED
