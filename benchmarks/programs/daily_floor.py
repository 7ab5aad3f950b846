"""`daily_customers` as a plain DuckDB script: the floor that the pipeline is measured against."""

import sys
from pathlib import Path

import duckdb

day = sys.argv[1]
file = Path(f"data/landing/customers_{day}.csv")
columns = (
    "{customer_id: 'text', name: 'text', email: 'text', phone: 'text', born: 'date', joined: 'date',"
    " spend: 'decimal(12,2)'}"
)
source = f"read_csv('{file}', header = true, auto_detect = false, columns = {columns})"
rows = f"""
with clean as (
    select trim(customer_id) as customer_id, trim(name) as name, lower(trim(email)) as email,
        nullif(regexp_replace(phone, '[^0-9+]', '', 'g'), '') as phone, born, joined, spend, date '{day}' as as_of
    from {source}
    where trim(customer_id) <> '' and trim(email) <> '' and trim(name) <> ''
), aged as (
    select *,
        year(as_of) - year(born)
            - case when month(as_of) * 100 + day(as_of) < month(born) * 100 + day(born) then 1 else 0 end as age,
        as_of - joined as tenure_days
    from clean
)
select *,
    case when age < 25 then 'under 25' when age < 40 then '25-39' when age < 60 then '40-59'
        when age >= 60 then '60 and over' else 'unknown' end as age_group,
    case when tenure_days < 90 then 'new' when spend >= 5000 then 'premium'
        when tenure_days >= 1095 then 'loyal' else 'regular' end as segment
from aged
"""
tests = (
    "select customer_id from customers group by 1 having count(*) > 1",
    "from customers where customer_id is null",
    "from customers where email is null",
    "from customers where segment not in ('new', 'regular', 'loyal', 'premium')",
    "from customers where age not between 0 and 120",
)

with duckdb.connect("data/warehouse.duckdb") as database:
    assert database.execute(f"select customer_id from {source} limit 1").fetchall()
    database.begin()
    if database.execute("from duckdb_tables() where table_name = 'customers'").fetchall():
        database.execute(
            f"merge into customers as t using ({rows}) as s on t.customer_id = s.customer_id "
            "when matched and s.as_of >= t.as_of then update when not matched then insert"
        )
    else:
        database.execute(f"create table customers as {rows}")
    for test in tests:
        assert database.execute(f"select count(*) from ({test})").fetchone() == (0,)
    database.commit()
(file.parent / "done").mkdir(exist_ok=True)
file.replace(file.parent / "done" / file.name)
print("daily_customers loaded", day)
