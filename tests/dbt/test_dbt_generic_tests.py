"""Generic tests of a project's own, and how any test is judged and stored."""

import pytest
from dbt_projects import ORDERS, as_dbt, statuses

from sqlpipe import Refused

BELOW = """
    {% test below(model, column_name, most, floor=none) %}
    {{ config(severity='warn') }}
    select {{ column_name }} as n from {{ model }} where {{ column_name }} > {{ most + 0 }}
    {% if floor %} and {{ column_name }} in (select id from {{ floor }}) {% endif %}
    {% endtest %}
    """


def with_test(shop, test, column="id"):
    entry = {"name": "orders", "columns": [{"name": column, "data_tests": [test]}]}
    files = {"seeds/orders.csv": ORDERS, "tests/generic/below.sql": BELOW, "seeds/s.yml": {"seeds": [entry]}}
    return as_dbt(shop, files, vars={"one": 1})


@pytest.mark.parametrize(
    ("settings", "status", "failures"),
    [
        ({}, "Warned", 2),
        ({"severity": "error"}, "Failed", 2),
        ({"config": {"severity": "ERROR", "error_if": "> 2"}}, "Warned", 2),
        ({"config": {"severity": "error", "error_if": "> 2", "warn_if": "> 2"}}, "Succeeded", 2),
        ({"config": {"where": "id < {{ var('one') + 2 }}"}}, "Warned", 1),
        ({"config": {"fail_calc": "sum(n)"}}, "Warned", 5),
        ({"config": {"limit": 1}}, "Warned", 1),
        ({"most": 9, "severity": "error", "error_if": "< 1"}, "Failed", 0),
        ({"arguments": {"most": "{{ var('one') + 1 }}", "floor": "ref('orders')"}}, "Warned", 1),
    ],
)
def test_a_test_is_judged_as_its_config_says(shop, settings, status, failures):
    run = with_test(shop, {"below": {"name": "t", "most": 1} | settings}).build(ok=status != "Failed")
    assert (str(run.step("t").status), run.step("t").output) == (status, {"failures": failures})


@pytest.mark.parametrize(
    ("config", "kind"), [({"store_failures": True}, "BASE TABLE"), ({"store_failures_as": "view"}, "VIEW")]
)
def test_failures_are_stored_where_dbt_stores_them(shop, config, kind):
    run = with_test(shop, {"unique": {"config": config}}, "status").build(ok=False)
    assert "main_dbt_test__audit.unique_orders_status" in run.error
    assert shop.sql("select unique_field, n_records from main_dbt_test__audit.unique_orders_status") == [("paid", 2)]
    assert shop.sql("select table_type from information_schema.tables where table_name like 'unique%'") == [(kind,)]
    shop.write("seeds/orders.csv", "id,status\n1,open\n")
    shop.build()
    assert shop.sql("from main_dbt_test__audit.unique_orders_status") == []


def test_a_project_may_replace_a_built_in_test(shop):
    with_test(shop, "not_null", "amount").build(ok=False)
    shop.write("macros/m.sql", "{% macro default__test_not_null(model, column_name) %}select 1 limit 0{% endmacro %}")
    assert statuses(shop.build())["not_null_orders_amount"] == "Succeeded"


def test_a_slip_in_a_test_s_arguments_is_refused_outside_dbt_projects(shop):
    with_test(shop, {"accepted_values": {"value": [1]}})
    (shop.folder / "dbt_project.yml").unlink()
    with pytest.raises(Refused, match="Did you mean 'values'"):
        shop.build()
