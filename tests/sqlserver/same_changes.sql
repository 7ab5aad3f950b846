-- One script a line. Each must leave the table `result` on the stand-in as it leaves it on DuckDB.
create table result as select id, 'a' as tag from people where id < 3; insert into result values (9, 'a longer text')
create table result (id int); create or replace table result as with t as (select id from people) select * from t where id > 6
create table if not exists result (id int primary key, ok boolean default true not null check (id > 0)); create table if not exists result (x int); insert into result (id) values (1)
create table result as from people; update result set active = name = 'Ann', credit = credit / 3 where town = 'Oslo'
create table result as from people; update result as r set name = s.code from sales as s where s.id = r.id and s.units > 3
create table result as from people; delete from result where name = 'ann' or active
create table result as from people; with gone as (select person from sales) delete from result using gone where gone.person = result.id
create table result (id int, name text); with recursive n(i) as (select 1 union all select i + 1 from n where i < 120) insert into result select i, i from n
create table result as select name, 0 as n from people where id < 4; merge into result as t using (values ('Ann'), ('ANN')) as s(name) on t.name = s.name when matched and t.n = 0 then update set n = 1 when not matched then insert values (s.name, 2) when not matched by source and t.name = 'ann' then delete
create table result as select id, name from people; alter table result add column n int default 5; alter table result drop column name
create table draft as select id from people; alter table draft rename column id to key; alter table draft rename to result
create temp table few as select id from people where id < 3; create table result as from few; drop table few
create table result as from people; truncate result; drop table if exists missing
create schema if not exists side; create or replace view side.seen as select town, count(*) as n from people group by town order by n; create table result as from side.seen
create table if not exists result as with t as (select id from people) from t; create table if not exists result as select 1 as id
create temp table t as select 1 as n; create table result as with t as (select n + 1 as n from t) from t
