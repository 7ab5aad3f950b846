SELECT TOP 2 id FROM staff ORDER BY pay, id --> [[4], [5]]
SELECT COUNT(*) FROM (SELECT TOP (2) WITH TIES id FROM staff ORDER BY pay DESC) x --> [[3]]
SELECT TOP 50 PERCENT id FROM staff ORDER BY id DESC --> [[5], [4], [3]]
SELECT DISTINCT TOP 2 LOWER(s.team) FROM staff s WHERE id <> 2 ORDER BY LOWER(team) DESC --> [["ops"], ["dev"]]
SELECT id FROM staff ORDER BY (SELECT NULL), id OFFSET 3 ROWS --> [[4], [5]]
SELECT UPPER(RTRIM(team)), COUNT(*) n FROM staff GROUP BY team HAVING COUNT(*) > 0 ORDER BY n, team --> [[null, 1], ["DEV", 2], ["OPS", 2]]
SELECT id / 2 * 2 AS pair, SUM(pay), SUM(SUM(pay)) OVER (ORDER BY id / 2) FROM staff GROUP BY id / 2 ORDER BY 1 --> [[0, 900.5, 900.5], [2, 800, 1700.5], [4, 150.25, 1850.75]]
SELECT LEFT(team, 1) + '.', (SELECT COUNT(*) FROM staff o WHERE o.boss = MIN(s.id)) FROM staff s WHERE id = 3 GROUP BY LEFT(s.team, 1) --> refused: aggregate
SELECT UPPER(season), GROUPING(season), SUM(n) FROM sales.visits GROUP BY ROLLUP (season) ORDER BY 2, 1 --> [["Q1", 0, 7], ["Q2", 0, -3], [null, 1, 4]]
SELECT staff_id, GROUPING_ID(staff_id, season), COUNT(*) FROM sales.visits WHERE n > 4 GROUP BY GROUPING SETS ((staff_id, season), ()) ORDER BY 2 --> [[1, 0, 1], [null, 3, 1]]
SELECT boss, (SELECT name FROM staff b WHERE b.id = s.boss) FROM staff s GROUP BY boss ORDER BY boss --> [[null, null], [1, "Ada"], [3, "Éva"]]
SELECT COUNT(*) FROM (SELECT team FROM staff UNION SELECT 'DEV' UNION ALL SELECT 'dev') x --> [[4]]
SELECT UPPER(team) FROM staff EXCEPT SELECT 'ops' ORDER BY 1 --> [[null], ["DEV"]]
SELECT boss FROM staff INTERSECT SELECT NULL UNION SELECT '7' ORDER BY boss DESC --> [[7], [null]]
SELECT id, COUNT(*) OVER (PARTITION BY team), DENSE_RANK() OVER (ORDER BY team), LAG(pay, 1, 0) OVER (ORDER BY id), AVG(id) OVER (ORDER BY id ROWS BETWEEN 1 PRECEDING AND CURRENT ROW), MAX(name) OVER (PARTITION BY boss), NTILE(2) OVER (ORDER BY id) FROM staff ORDER BY id
--> [[1, 2, 3, 0, 1, "Ada", 1], [2, 2, 3, 900.5, 1, "Éva", 1], [3, 2, 2, 400, 2, "Éva", 1], [4, 2, 2, 400, 3, "Zed", 2], [5, 1, 1, null, 4, "Zed", 2]]
SELECT id FROM staff WHERE team IN (SELECT 'OPS') AND id NOT IN (SELECT boss FROM staff WHERE boss > 0) AND pay < ALL (SELECT 500 UNION SELECT 600) --> [[2]]
SELECT s.id, v.n FROM staff s OUTER APPLY (SELECT TOP 1 n FROM sales.visits WHERE staff_id = s.id ORDER BY n DESC) v WHERE s.id < 4 ORDER BY s.id --> [[1, 5], [2, -8], [3, null]]
SELECT k, v FROM staff WITH (NOLOCK) CROSS APPLY (VALUES ('id', id), ('boss', boss)) x(k, v) WHERE id = 2 ORDER BY k --> [["boss", 1], ["id", 2]]
SELECT s.id, v.n FROM staff s (NOLOCK) FULL JOIN (sales.visits v JOIN staff t ON t.id = v.staff_id AND v.n < 0) ON v.staff_id = s.id WHERE s.id < 3 ORDER BY 1 OPTION (RECOMPILE) --> [[1, null], [2, -8]]
SELECT * FROM sales.visits PIVOT (SUM(n) FOR season IN ([Q1], [Q2])) p ORDER BY staff_id --> [[1, 7, 5], [2, null, -8]]
SELECT id, what, amount FROM (SELECT id, boss, id * 2 AS twice FROM staff WHERE id < 3) s UNPIVOT (amount FOR what IN (boss, twice)) u ORDER BY id, what --> [[1, "twice", 2], [2, "boss", 1], [2, "twice", 4]]
SELECT STRING_AGG(name, '/') WITHIN GROUP (ORDER BY name DESC) FROM dbo.STAFF WHERE dbo.staff.boss = 3 --> [["Zed/eli"]]
SELECT SUM(value) FROM GENERATE_SERIES(5, 1) --> [[15]]
WITH n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 101) SELECT COUNT(*) FROM n --> [[101]]
WITH n AS (SELECT 1 AS i UNION ALL SELECT i + 1 FROM n WHERE i < 102) SELECT COUNT(*) FROM n --> fails: maximum recursion 100
WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 300) SELECT MAX(i) FROM n OPTION (MAXRECURSION 0) --> [[300]]
WITH n(i) AS (SELECT 1 UNION ALL SELECT i * 2 FROM n WHERE i < 4 UNION ALL SELECT i * 2 + 1 FROM n WHERE i < 4) SELECT SUM(i) FROM n --> [[28]]
WITH d AS (SELECT CAST('20240228' AS DATE) day UNION ALL SELECT DATEADD(day, 1, day) FROM d WHERE day < '20240301') SELECT day FROM d ORDER BY day --> [["2024-02-28"], ["2024-02-29"], ["2024-03-01"]]
SELECT s.name, t.name FROM sys.tables t JOIN sys.schemas s ON s.schema_id = t.schema_id WHERE t.object_id = OBJECT_ID('[sales].[Visits]') --> [["sales", "visits"]]
SELECT COLUMN_NAME FROM INFORMATION_SCHEMA.COLUMNS WHERE TABLE_NAME = 'VISITS' ORDER BY ORDINAL_POSITION --> [["staff_id"], ["season"], ["n"]]
SELECT name, COUNT(*) FROM staff GROUP BY team --> fails: 'name' is invalid here
SELECT nmae FROM staff --> fails: Did you mean 'name'?
SELECT * FROM nowhere --> fails: Invalid object name 'nowhere'
SELECT (SELECT id FROM staff) --> fails: more than 1 value
SELECT id FROM (SELECT id, RANK() OVER (PARTITION BY 10 / id / 10 ORDER BY LEFT(name, LEN(name) - 1), pay / id) AS r FROM staff) AS s WHERE r = 2 --> [[5]]
SELECT RANK() OVER (ORDER BY 1 / (id - 2)) FROM staff --> fails: Divide by zero error encountered.
SELECT SUM(id) OVER w, SUM(id) OVER (t ORDER BY id DESC ROWS UNBOUNDED PRECEDING) FROM staff WINDOW t AS (PARTITION BY team), w AS (t ORDER BY id) ORDER BY id --> [[1, 3], [3, 2], [3, 7], [7, 4], [5, 5]]
SELECT SUM(id) OVER a FROM staff WINDOW a AS (b), b AS (a) --> refused: the window a
