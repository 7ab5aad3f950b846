-- One query a line. Each must be valid T-SQL, and give on the stand-in what it gives on DuckDB.

-- Text compares, groups and sorts exactly
select id from people where name = 'Ann' order by id
select id from people where name <> 'ann' and town in ('Oslo', 'Łódź', '東京') order by id
select id from people where name between 'Ann' and 'a' order by id
select id, name from people order by name, id
select id, name from people order by name desc nulls first, id
select town, count(*) from people group by town order by town
select lower(trim(town)) as place, count(*) as n, max(name) from people group by place having place <> 'x' order by n desc, place
select town, active, grouping(town, active), count(*) from people group by rollup (town, active) order by 3, 1, 2
select town, (select count(*) from people as q where q.town = p.town) from people as p group by town order by 1
select distinct town from people order by 1 limit 3
select count(*) from (select distinct town, active from people)
select count(distinct name), min(name), max(town) from people
select name from people union select town from people order by 1
select name from people intersect select 'Ann' except select 'ann'
select town from people except all select 'Oslo' order by 1
select person from sales intersect all select boss from people order by 1
select a.id, b.id from people as a join people as b on a.town = b.town and a.id < b.id order by 1, 2
select id from people where name in (select trim(name) from people where id = 3) order by id
select id from people where name > any (select town from people) order by id
select id, row_number() over (partition by town order by name, id) from people order by id
select id, nullif(name, 'Ann'), greatest(name, town), least(name, 'B'), name is distinct from 'ann' from people order by id
select id, case name when 'Ann' then 1 when 'ann' then 2 end from people order by id

-- Conditions as values, and bits as conditions
select id, credit > 5, not active, active and credit > 5, active or null, name is null from people order by id
select id from people where active order by id
select id from people where active is not true and (credit > 5) is not false order by id
select id from people where (credit > 5) = active and true order by id
select id, if(active, 'y', 'n'), coalesce(active, id > 5), active::int, active::text, id::boolean from people order by id
select credit > 5 as rich, count(*), bool_and(active), bool_or(id > 4), count_if(active), sum(active) from people group by 1 order by 1
select id, id in (select person from sales), exists (select 1 from sales where person = people.id) from people order by id
select count(*) filter (where id in (select person from sales)), sum((select max(units) from sales where person = people.id)) from people
select count(*) from people where false

-- Numbers
select id, units / 2, units // 2, units % 3, -units, price % 2, mass % 2, price / 3 from sales order by id
select sum(units), avg(units), avg(price), sum(units) // 7, sum(units) / count(*), sum(price) + 0.0001, avg(mass) from sales
select sum(price) * 1.12345, coalesce(sum(price), 0.001), case when true then sum(price) else 0.001 end from sales
select id, round(mass), round(mass, 2), round(price, 1), round(price), round(price, -1), trunc(price), trunc(mass) from sales order by id
select id, round(credit, 1), floor(credit), ceil(credit), abs(credit), sign(credit), floor(id) from people order by id
select id, mass::int, price::int, mass::decimal(9,2), price::decimal(9,1), units::double, price::double from sales order by id
select id, ln(id), log(id), log2(id), log(3, id), sqrt(id), id ** 2, exp(id), pi(), degrees(id), atan2(id, 2) from sales order by id
select id & 3, id | 8, xor(id, 5), 3000000000 // id, 1e3 + id, greatest(units, mass, 1), nullif(1, id) * 300 from sales order by id
select stddev(id), stddev_pop(price), variance(mass), var_pop(id), sum(distinct price), avg(distinct price) from sales

-- Casts
select id, try_cast(code as integer), try_cast(code as decimal(6,1)), try_cast(code as double) from sales order by id
select id, code::integer, code::decimal(6,1), code::double from sales where id <= 3 order by id
select id, try_cast(day as date), try_cast(day as timestamp), try_cast(phone as boolean) from notes order by id
select id, at_::text, at_::date::text, at_::time::text, price::text, units::text from sales order by id
select '2024-1-2'::date, '2024-01-02 03:04:05.5'::timestamp, 'yes'::boolean, try_cast('x' as int), null::date, null
select ('2024-01-02 03:04:05+02'::timestamptz)::text, hour('2024-01-02 03:04:05+02'::timestamptz)

-- Functions of text
select id, length(name), strlen(name), upper(name), lower(town), reverse(town), trim(name), ltrim(name), rtrim(name, 'n ') from people order by id
select id, name || '/' || id, concat(name, id, active), concat(name), concat_ws('-', name, town, credit), concat_ws(town, 'a') from people order by id
select id, substring(name, 2, 3), substring(name, 0, 2), substring(name, -2), substring(name, id - 4, 2), substring(name, 3, -2) from people order by id
select id, left(name, 2), right(name, 2), left(name, -1), right(name, id - 4), lpad(name, 5, 'xy'), rpad(name, id, '.') from people order by id
select id, strpos(name, 'n'), strpos(name, 'b'), strpos(name, ''), strpos(town, name), replace(name, 'A', 'x'), repeat(name, id - 6) from people order by id
select id, split_part(town, ',', 1), split_part(town, ',', 3), split_part(town, ',', -1), split_part(name, 'nn', 2) from people order by id
select id, string_split(town, ',')[2], len(string_split(town, ',')), translate(name, 'Anx', '1'), unicode(name), ascii(town), chr(65) from people order by id
select id, md5(name), sha1(town), sha256(name) from people order by id
select part, count(*) from (select unnest(string_split(town, ',')) as part from people) group by 1 order by 1
select id, doc ->> 'a', doc ->> '$.b.c', json_extract_string(doc, '$.list[1]') from notes order by id

-- Patterns
select id, name like 'A%', name like 'Ann', name like '%[1]', name ilike 'ANN%', name like '%!%!_%' escape '!', name not like town from people order by id
select id, starts_with(name, 'An'), ends_with(name, ' '), contains(name, '%_'), contains(name, ''), starts_with(town, name), contains(name, town) from people order by id
select id, regexp_full_match(code, '-?[0-9]+'), regexp_matches(code, '^\d{2}'), regexp_matches(code, '\d+[,.]\d|e'), code similar to '1[^x]*' from sales order by id
select id, regexp_replace(phone, '[^0-9+]', '', 'g'), regexp_replace(phone, '[() -]+', '', 'g'), regexp_replace(phone, '\d', '#', 'g'), regexp_replace(phone, 'on', '', 'g') from notes order by id

-- Dates and times
select id, year(born), quarter(born), week(born), dayofweek(born), isodow(born), dayofyear(born), isoyear(born), yearweek(born), dayname(born), monthname(born) from people order by id
select id, extract(hour from at_), extract(second from at_), extract(millisecond from at_), microsecond(at_), epoch(at_), decade(at_), century(at_) from sales order by id
select id, date_trunc('week', at_), date_trunc('quarter', at_), date_trunc('hour', at_), date_trunc('month', at_::date), last_day(at_) from sales order by id
select id, date_diff('week', born, date '2024-01-07'), date_diff('month', born, date '2024-01-07'), date_diff('year', born, date '2024-01-07'), date '2024-01-07' - born from people order by id
select id, date_diff('hour', at_, timestamp '2024-03-01'), date_sub('hour', at_, timestamp '2024-03-01'), date_sub('month', at_, timestamp '2024-02-29 11:00:00') from sales where id < 8 order by id
select id, date_sub('year', born, date '2023-02-28'), born + 30, born - id, make_date(2020, id, 1), make_timestamp(2020, id, 1, 2, 3, 4) from people order by id
select id, born + interval 1 month, born - interval '1 year 2 days 1.5 seconds', born + interval (id) week, born + id * interval 2 hour, date_add(born, interval 1 day) from people order by id
select id, at_ - timestamp '2024-01-01' > interval 30 day, epoch(at_ - timestamp '2024-01-01'), date_part('day', at_ - timestamp '2024-01-01') from sales order by id
select id, epoch_ms(at_), epoch_ms(id * 100000000000), to_timestamp(id * 100000)::timestamp from sales where id < 8 and id > 1 order by id
select id, strftime(at_, '%Y-%m-%dT%H:%M:%S.%f'), strftime(at_, '%-d %b %y, %I:%M %p'), strftime(at_, '%A %j %G-W%V %%'), strftime(at_::date, '%Y%m%d')::int from sales order by id
select id, try_strptime(day, '%d/%m/%Y'), try_strptime(day, '%Y-%m-%d'), try_strptime(day || ' 10:05', '%d.%m.%Y %H:%M') from notes order by id
select strptime(day, '%d/%m/%Y') from notes where id < 3 order by id
select current_date > date '2020-01-01', now() > timestamp '2020-01-01'

-- Aggregates that T-SQL lacks
select person, median(units), median(price), quantile_cont(mass, 0.9), quantile_disc(id, 0.5) from sales group by person order by person
select median(price) filter (where id > 2), count(*), quantile_disc(at_, 0.25) from sales
select median(mass), count(*) from sales where id < 0
select boss, arg_max(name, credit), arg_min(id, born), first(name order by id desc), last(town order by born), any_value(active order by id) from people group by boss order by boss
select count(distinct (town, active)), string_agg(distinct town, '|' order by town) from people
select boss, string_agg(name, ', ' order by id desc), string_agg(id order by id desc) filter (where active) from people group by 1 order by 1
select array_to_string(list(name order by id), ';') from people

-- Windows
select id, sum(price) over (order by at_), count(*) over (), avg(units) over (order by id rows between 1 preceding and 1 following) from sales order by id
select id, rank() over (order by price desc), percent_rank() over (order by price), cume_dist() over (order by mass), ntile(3) over (order by id) from sales order by id
select id, lag(code, 1, 'a long default') over (order by id), lead(price, 2) over (order by id), last_value(units ignore nulls) over (order by id) from sales order by id
select id, first_value(id) over (order by name), max(name) over (partition by boss), sum(credit) filter (where active) over (order by id) from people order by id
select person, sum(units), rank() over (order by sum(units) desc) as place from sales group by person qualify place <= 3 order by place, person
select count(*) from (select row_number() over () as n from people) where n > 3
select distinct on (town) town, id from people order by town, id desc limit 4

-- Joins, limits and CTEs
select s.id, p.id from sales as s asof left join people as p on s.at_ >= p.born order by 1
select p.id, s.id from people as p left join lateral (select id, units from sales where person = p.id) as s on s.units > 0 order by 1, 2
select p.id, s.n from people as p, lateral (select count(*) as n from sales where person = p.id) as s order by 1
select id from people anti join sales on person = people.id order by id
select id from people order by born limit 2 offset 5
select id from people order by id offset 6
select id from people order by id limit 0 offset 2
select id from people order by active, active desc, 1 limit 1 + 2
select count(*) from (select id from people order by id)
(select id from people order by id desc limit 2) union all (select id from sales order by id limit 1) order by 1
with a as (select 1 as n), b as (with a as (select n + 1 as n from a) select n from a) select * from a, b, (with a as (select 7 as n) select * from a)
select id from people where id in (with busy as (select person from sales) select person from busy) order by id
with recursive up as (select id, name as path from people where boss is null union all select p.id, up.path || '>' || p.name from people as p join up on p.boss = up.id) select * from up order by id
with recursive n(i) as (select 1 union all select i + 1 from n where i < 150) select count(*) from n
select * from range(3) union all select * from range(10, 4, -3) union all select * from generate_series(2, 1) order by 1
select p.id, n from people as p, generate_series(6, p.id) as s(n) order by 1, 2
select * from range(date '2024-01-01', date '2024-04-01', interval 1 month) order by 1
select * from generate_series(timestamp '2024-01-01 10:00', timestamp '2024-01-02 09:00', interval 12 hour) order by 1
select * from (values (1, 'a'), (2.5, null)) as v(n, t) order by n
select id, part from people, unnest(string_split(town, ',')) as u(part) order by 1, 2
select id, part from people left join lateral unnest(string_split(name, 'n')) as u(part) on part <> '' order by 1, 2
select town, sum(count(*)) over (order by town), sum(count(*)) over (order by town desc, min(id)) from people group by town order by 1
select id, median(price) over (partition by person), quantile_disc(units, 0.5) over () from sales order by id
select id from people where (name, boss) = ('ann', 1) or (town, id) > ('Łódź', 3) order by id
select coalesce(nothing, id), id::double, born + interval (null) day from (select null as nothing, * from people) order by 1, id::double, id::text
select if(id > 4, 'a', 'b'), if(id > 4, 'A', 'b'), count(*) from people group by 1, 2 order by 1
select id from sales where person in (select id from people order by born, id limit 3) order by id
select id, (select code from sales as s where s.person = p.id order by s.id desc limit 1) as latest from people as p order by id
select person from sales group by 1 having max(price) > (select price from sales order by price limit 1 offset 2) and not exists (select 1 from notes limit 0) order by 1
select id, count(distinct town) over (), count(distinct boss) filter (id > 2) over (partition by active) from people order by id
select mode(town), mode(credit), mode(boss) filter (id > 4), median(id), count(*) from people
select person = 1, mode(units) filter (id <> 2), arg_max(code, id) from sales where person < 3 group by 1 order by 1
select time_bucket(interval 15 minute, at_), time_bucket(interval '2 weeks', at_), time_bucket(interval 3 month, at_::date) from sales order by id
select name[1], name[-1], name[0], name[2:], name[:3], name[-3:-2], name[-20:2], name[4:2], name[0:0] from people order by id
select list_contains(string_split(town, ','), 'b'), '' in string_split(town, ',') from people where not list_contains(string_split(town, ','), 'oslo') order by id
with a as materialized (from people p semi join sales s on s.person = p.id), b as not materialized (from a) select id, @credit from b order by id
select born + interval '1.5' day, born + interval '1.5 days', born - (boss || ' weeks')::interval from people order by id
with a as (select name from people where name = 'Ann') select name from a union select name from a
with a as (select id from people where name = 'Ann') select id from a except all select 9
with a as (select 1 as n) select * from a, (with a as (select 2 as m), a__2 as (select 3 as k) from a, a__2) b
