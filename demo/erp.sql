-- Made-up rows, in SQL that DuckDB and Postgres both read. Tables that exist are left alone.
create schema if not exists sample_erp;

create table if not exists sample_erp.catalogue as
select * from (values
    ('sample_erp', 'products', 'id, title, price, updated_at'),
    ('sample_erp', 'orders', 'id, product_id, quantity, updated_at')
) as catalogue (schema_name, table_name, column_list);

create table if not exists sample_erp.products as
select
    id,
    'Product ' || id as title,
    cast(id * 37 % 5000 * 0.01 + 1 as decimal(8, 2)) as price,
    'not for the lake' as supplier_note,
    timestamp '2026-01-01' + id * interval '1 day' as updated_at
from generate_series(1, 200) as numbers (id);

create table if not exists sample_erp.orders as
select
    id,
    id * 7 % 200 + 1 as product_id,
    id % 5 + 1 as quantity,
    timestamp '2026-01-01' + id * interval '20 minutes' as updated_at
from generate_series(1, 12500) as numbers (id);
