create schema if not exists sales;
create table if not exists sales.customers (id int primary key, name text, card text, updated_at timestamptz not null);
create table if not exists sales.orders (
    id int primary key, customer_id int, total numeric(10, 2), updated_at timestamptz not null
);
insert into sales.customers values
    (1, 'Corner shop', 'not for the lake', '2024-01-01 09:00Z'),
    (2, 'Market stall', 'not for the lake', '2024-01-02 09:00Z')
on conflict do nothing;
insert into sales.orders values
    (1, 1, 12.50, '2024-01-01 10:00Z'),
    (2, 2, 7.25, '2024-01-03 10:00:00.000001Z')
on conflict do nothing;
