create schema billing;
create table billing.sales as select 1 as id, 7 as customer_id, 9.5 as total, timestamp '2026-12-01' as updated_at;
alter table billing.sales add primary key (id);
create schema etl;
create table etl.catalogue as select 'sales' as name, 'eu' as region;
