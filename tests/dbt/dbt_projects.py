"""Small dbt projects."""

from pathlib import Path

HERE = Path(__file__).parent
ORDERS = "id,status,amount,day\n1,open,1.5,2027-01-01\n2,paid,2,2027-01-02\n3,paid,,2027-01-02\n"


def as_dbt(shop, files=None, **keys):
    shop.write("dbt_project.yml", {"name": "shop", "profile": "shop", **keys})
    for name, content in (files or {}).items():
        shop.write(name, content)
    return shop


def statuses(run):
    return {step.name: str(step.status) for step in run.steps}


def cases(name):
    """Each line of the file is a template, `=>`, and what dbt-duckdb gave for it."""
    return [tuple(map(str.strip, line.rsplit("=>", 1))) for line in (HERE / name).read_text().splitlines()]


def context_files(templates):
    """A model that has a row for each template, with what that prints."""
    rows = "\nunion all ".join(
        f"select {index} as n, $${{% with %}}{template}{{% endwith %}}$$ as text"
        for index, template in enumerate(templates)
    )
    return {
        "dbt_project.yml": """
            name: shop
            profile: shop
            vars:
              rate: 1.10
              half: .5
              'off': no
              day: 2027-01-02
              late: "{{ ref('orders').name }}"
              shop_only: everyone
              shop: {shop_only: own}
            """,
        "seeds/orders.csv": ORDERS,
        "macros/early.sql": "{% macro early(n) %}a{% if n %}{% do return({'n': n}) %}{% endif %}b{% endmacro %}",
        "models/passing.sql": "{{ config(materialized='ephemeral') }} select 1 as one",
        "models/schema.yml": """
            seeds: [{name: orders, columns: [{name: id, description: "{{ doc('id') }}"}]}]
            sources:
              - name: raw
                tables: [{name: things, identifier: Stuff}, {name: bare, quoting: {identifier: false}}]
            """,
        "models/docs.md": "{% docs id %}\nOne for each order.\n{% enddocs %}",
        "models/printed.sql": "{{ config(materialized='table', own='mine', meta={'who': 'me'}) }}\n" + rows,
    }


def cross_database_model(calls):
    rows = (f"select {index} as n, cast({{{{ {call} }}}} as varchar(99)) as text" for index, call in enumerate(calls))
    return "{{ config(materialized='table') }}\n" + "\nunion all ".join(rows)
