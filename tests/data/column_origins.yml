# Each SELECT, and where its columns come from. The tables are a(id, x, y) and b(id, z); u and v have unknown columns.
"select id, x + y as s, 1 as one from a": {id: a.id, s: a.x a.y, one: ""}
"select * from a join b using (id)": {id: a.id, x: a.x, y: a.y, z: b.z}
"select id from a full join b using (id)": {id: a.id b.id}
"select id from a right join b using (id)": {id: b.id}
"select * from a natural join b": {id: a.id, x: a.x, y: a.y, z: b.z}
"select * from a semi join b on a.id = b.id": {id: a.id, x: a.x, y: a.y}
"select b.*, t.x from main.a as t, b": {id: b.id, z: b.z, x: a.x}
"select main.a.x from main.a": {x: a.x}
"select * exclude (y) replace (x + id as x) from a": {id: a.id, x: a.id a.x}
"select * rename (x as w) from a": {id: a.id, w: a.x, y: a.y}
"select X as Big from A": {Big: a.x}
"select x + 1 as p, p * y as q from a": {p: a.x, q: a.x a.y}
"select y as x, x as y from a": {x: a.y, y: a.x}
"with a as (select z as x from b) select x from a": {x: b.z}
"with c(p, q) as (select x, y from a), d as (select q from c) select * from d": {q: a.y}
"with recursive r as (select id, x from a union all select b.id, r.x + z from r join b on true) select x from r": {x: a.x b.z}
"select id, x from a union all select id, z from b": {id: a.id b.id, x: a.x b.z}
"select x, id from a union all by name select id, z from b": {x: a.x, id: a.id b.id, z: b.z}
"select x from a except select z from b": {x: a.x}
"(select x from a) union (select z from b)": {x: a.x b.z}
"select (select max(z) + x from b where b.id = a.id) as m from a": {m: a.x b.z}
"select s.w from (select x as w from a) as s": {w: a.x}
"select sum(x) over w as t, count(*) as n from a window w as (partition by y)": {t: a.x a.y, n: ""}
"select x.field as f from a": {f: a.x}
"select list_transform(x, lambda e: e + y) as l from a": {l: a.x a.y}
"select e from a, unnest(x) as t(e)": {e: a.x}
"select w from a, lateral (select x + 1 as w) as l": {w: a.x}
"from a": {id: a.id, x: a.x, y: a.y}
"with s as (select * from u) select k as key, lower(name) as name from s": {key: u.k, name: u.name}
"select k from (select * from u union all select * from v) as t": {k: u.k v.k}
"select k, x from a, u": {k: u.k, x: a.x}
"select k, v.j from u, v": {k: "", j: v.j}
"select k from range(3) as r, u": {k: ""}
"select k from (pivot a on x using sum(y)) as p": {k: ""}
"select columns('x') from a": {}
"this is not sql (": {}
