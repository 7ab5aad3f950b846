# What the refusal must name, and SQL that has no sure meaning on SQL Server.
regexp_extract(): select regexp_extract(name, 'A(.)', 1) from people
regexp_matches() with this pattern: select regexp_matches(name, '(An)+n') from people
regexp_replace() without the option 'g': select regexp_replace(name, 'n', '') from people
mode() with OVER: select mode(town) over () from people
random(): select random() from people
list() that gives or takes a list: select list(id) from people
INTERVAL: select at_ - timestamp '2024-01-01' from sales
months or years: select at_ - timestamp '2024-01-01' > interval 1 month from sales
from DOUBLE to text: select mass::text from sales
floating-point: select mass % 0.1 from sales
RANGE frame: select sum(id) over (order by id range between 2 preceding and current row) from sales
DISTINCT and OVER: select sum(distinct id) over () from people
two different orders: select string_agg(name order by id), string_agg(name order by born) from people
median() with ROLLUP: select median(id) from people group by rollup (town)
row value: select id from people where (id, boss) in (select id, person from sales)
unnest() of anything but: select unnest(string_split(town, ', ')) from people
recursion through UNION: with recursive n(i) as (select 1 union select 1 from n) select * from n
ORDER BY in a subquery: select * from (select id from people order by born) limit 2
CTE that reads a column: select (with c as (select p.id as n) select n from c) from people as p
by months from a day: select * from generate_series(date '2024-01-31', date '2024-06-01', interval 1 month)
strftime() with %U: select strftime(born, '%U') from people
strptime() with the format: select strptime(name, '%B %Y') from people
to the value inf: select 'inf'::double
nested more than 10 deep: select if(id > 1, if(id > 2, if(id > 3, if(id > 4, if(id > 5, if(id > 6, if(id > 7, if(id > 8, if(id > 9, if(id > 10, if(id > 11, 1, 0), 0), 0), 0), 0), 0), 0), 0), 0), 0), 0) from people
UNIQUE: create table t (id int unique)
on text: create table t (code text primary key)
ON CONFLICT: insert into people (id) values (1) on conflict do nothing
DO NOTHING: merge into people using sales on people.id = sales.id when matched then do nothing
