CREATE TABLE #t (id INT IDENTITY(10, 5) PRIMARY KEY, a VARCHAR(3) DEFAULT 'x', b AS id * 2, c CHAR(2))
INSERT #t (a) VALUES ('p'), (DEFAULT) INSERT #t DEFAULT VALUES INSERT #t VALUES ('q  ', 1)
SELECT *, SCOPE_IDENTITY() FROM #t ORDER BY id
--> [[10, "p", 20, null, 25], [15, "x", 30, null, 25], [20, "x", 40, null, 25], [25, "q  ", 50, "1 ", 25]]
CREATE TABLE numbered (id INT IDENTITY, a INT)
SET IDENTITY_INSERT numbered ON INSERT numbered (id, a) VALUES (7, 1) SET IDENTITY_INSERT numbered OFF
INSERT numbered SELECT id FROM staff WHERE id < 4 ORDER BY id DESC
SELECT * FROM numbered ORDER BY id
--> [[7, 1], [8, 3], [9, 2], [10, 1]]
CREATE TABLE emptied (id INT IDENTITY, a INT) INSERT emptied VALUES (1), (2)
BEGIN TRAN TRUNCATE TABLE emptied ROLLBACK INSERT emptied VALUES (3)
DECLARE @kept INT = @@IDENTITY
TRUNCATE TABLE emptied INSERT emptied VALUES (4) SELECT @kept, * FROM emptied
--> [[3, 1, 4]]
CREATE TABLE #t (id INT IDENTITY, a INT) INSERT #t (id, a) VALUES (1, 1) --> fails: IDENTITY_INSERT
CREATE TABLE #t (a VARCHAR(2)) INSERT #t SELECT name FROM staff --> fails: would be truncated in column 'a'
CREATE TABLE #t (a INT CHECK (a > 0)) INSERT #t VALUES (0) --> fails: onstraint
SELECT id, name, pay INTO #t FROM staff
UPDATE t SET pay += v.n, name = 'x' FROM #t t JOIN sales.visits v ON v.staff_id = t.id AND v.season = 'q2'
SELECT @@ROWCOUNT, id, name, pay FROM #t WHERE id < 4 ORDER BY id
--> [[2, 1, "x", 905.5], [2, 2, "x", 392], [2, 3, "Éva", 400]]
SELECT id, 0 AS m INTO #t FROM staff UPDATE #t SET m = m + 1 FROM sales.visits v WHERE v.staff_id = #t.id SELECT @@ROWCOUNT, SUM(m) FROM #t --> [[2, 2]]
SELECT id INTO #t FROM staff DELETE t FROM #t t LEFT JOIN sales.visits v ON v.staff_id = t.id WHERE v.n IS NULL SELECT id FROM #t ORDER BY id --> [[1], [2]]
SELECT id INTO #t FROM staff DELETE TOP (2) FROM #t SELECT COUNT(*) FROM #t --> [[3]]
SELECT id, team INTO #t FROM staff;
WITH ranked AS (SELECT *, ROW_NUMBER() OVER (PARTITION BY team ORDER BY id) AS n FROM #t) DELETE FROM ranked WHERE n > 1;
WITH top1 AS (SELECT TOP 1 id AS k FROM #t ORDER BY id DESC) UPDATE top1 SET k = 9;
SELECT id FROM #t ORDER BY id
--> [[1], [3], [9]]
SELECT id, pay INTO #t FROM staff UPDATE #t SET pay = id, id = pay OUTPUT deleted.id, inserted.*, inserted.pay - deleted.pay WHERE id = 2 --> [[2, 400, 2, -398]]
DECLARE @t TABLE (id INT IDENTITY, a INT DEFAULT 7, b INT) DECLARE @seen TABLE (id INT, a INT)
INSERT @t (b) OUTPUT inserted.id, inserted.a INTO @seen VALUES (1), (2)
DELETE @t OUTPUT deleted.id, deleted.b INTO @seen (id, a) WHERE b = 2
SELECT * FROM @seen ORDER BY id, a
--> [[1, 7], [2, 2], [2, 7]]
CREATE TABLE #t (id INT IDENTITY, code VARCHAR(5), n INT) INSERT #t VALUES ('a', 1), ('b', 2), ('c', 3), ('d', 4)
DECLARE @log TABLE (verb VARCHAR(9), old INT, new INT, id INT, code VARCHAR(5))
MERGE #t WITH (HOLDLOCK) AS t USING (VALUES ('A', 10), ('b', 2), ('d', 0), ('e', 5)) AS s(code, n) ON t.code = s.code
WHEN MATCHED AND s.n = 0 THEN DELETE
WHEN MATCHED AND s.n <> t.n THEN UPDATE SET t.n = s.n
WHEN NOT MATCHED THEN INSERT (code, n) VALUES (code, n)
WHEN NOT MATCHED BY SOURCE THEN UPDATE SET n = -n
OUTPUT $action, deleted.n, inserted.n, inserted.id, s.code INTO @log;
SELECT @@ROWCOUNT, *, (SELECT SUM(n) FROM #t) FROM @log ORDER BY verb, old
--> [[4, "DELETE", 4, null, null, "d", 14], [4, "INSERT", null, 5, 5, "e", 14], [4, "UPDATE", 1, 10, 1, "A", 14], [4, "UPDATE", 3, -3, 3, null, 14]]
SELECT id, 0 n INTO #t FROM staff MERGE INTO #t t USING sales.visits v ON v.staff_id = t.id WHEN MATCHED THEN UPDATE SET n = v.n; --> fails: same row more than once
CREATE TABLE altered (a INT NOT NULL) INSERT altered VALUES (1)
ALTER TABLE altered ADD b INT DEFAULT 2, c INT NOT NULL CONSTRAINT df_c DEFAULT 3, gone INT
ALTER TABLE altered DROP COLUMN gone
ALTER TABLE altered ALTER COLUMN a VARCHAR(5) NOT NULL
ALTER TABLE altered ADD CONSTRAINT pk_altered PRIMARY KEY CLUSTERED (a ASC)
CREATE NONCLUSTERED INDEX ix ON altered (b) INCLUDE (c) WITH (ONLINE = ON)
EXEC sp_rename 'dbo.altered.b', 'd', 'COLUMN'; EXEC sp_rename 'altered', 'renamed'
INSERT renamed (a) VALUES ('z') DROP INDEX ix ON renamed
SELECT a + '!', d, c, COL_LENGTH('renamed', 'a'), OBJECT_ID('altered') FROM renamed ORDER BY a
--> [["1!", null, 3, 5, null], ["z!", 2, 3, 5, null]]
CREATE SCHEMA reports
GO
CREATE VIEW reports.teams (team, size) AS SELECT team, COUNT(*) FROM staff GROUP BY team
GO
CREATE OR ALTER VIEW reports.teams AS SELECT CAST(team AS CHAR(1)) AS team, id FROM staff
GO
SELECT ISNULL(team, 'none') FROM reports.teams WHERE id = 5
DROP VIEW reports.teams DROP SCHEMA reports
--> [["n"]]
IF OBJECT_ID('tempdb..#t') IS NOT NULL DROP TABLE #t
CREATE TABLE #t (a INT)
IF OBJECT_ID(N'tempdb..#t', N'U') IS NOT NULL AND OBJECT_ID('staff', 'V') IS NULL DROP TABLE #t
IF NOT EXISTS (SELECT * FROM sys.schemas WHERE name = 'guarded') EXEC('CREATE SCHEMA guarded')
SELECT OBJECT_ID('tempdb..#t'), SIGN(SCHEMA_ID('guarded'))
--> [[null, 1]]
CREATE TABLE staff (a INT) --> fails: already an object named 'staff'
DROP TABLE nowhere --> fails: does not exist
