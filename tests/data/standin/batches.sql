DECLARE @i INT = 0, @s VARCHAR(5) = ''
WHILE 1 = 1 BEGIN SET @i += 1 IF @i = 2 CONTINUE IF @i > 7 BREAK SET @s = @s + CAST(@i AS VARCHAR) END
SELECT @s, @I
--> [["13456", 8]]
DECLARE @a INT = 5, @b VARCHAR = 'xyz', @c DECIMAL(4, 1) = 1.25, @d BIT = 'true', @e VARBINARY(4) = 0x00ff, @f FLOAT = 0.1
SELECT @a = id FROM staff WHERE id < 0
SELECT @a, @@ROWCOUNT, @b, @c, @d, CONVERT(VARCHAR, @e, 2), @f
--> [[5, 0, "x", 1.3, true, "00FF", 0.1]]
DECLARE @a INT, @b INT, @n NVARCHAR(9) SELECT @a = 1, @b = @a + 1 SELECT @n = name FROM staff ORDER BY id SELECT @b, @n --> [[2, "eli"]]
IF NULL = NULL SELECT 1 ELSE IF 'a' = 'b' SELECT 2; ELSE BEGIN SELECT 3; RETURN END SELECT 4 --> [[3]]
SELECT 1 SELECT 2 PRINT 'done' --> [[2]]
CREATE TABLE #t (a VARCHAR(20))
go
INSERT #t VALUES ('x
GO
') /* GO /* nested */
GO
*/
  GO 2 -- twice
SELECT COUNT(*) go FROM #t
--> [[2]]
BEGIN TRY
    SELECT 1 / 0
END TRY BEGIN CATCH SELECT ERROR_NUMBER(), ERROR_MESSAGE(), ERROR_SEVERITY(), ERROR_LINE(), @@ERROR END CATCH
--> [[8134, "Divide by zero error encountered.", 16, 2, 8134]]
BEGIN TRY BEGIN TRY RAISERROR('%s is %03d%%', 16, 2, 'it', 7) END TRY BEGIN CATCH THROW END CATCH END TRY
BEGIN CATCH SELECT ERROR_NUMBER(), ERROR_MESSAGE(), ERROR_STATE() END CATCH
--> [[50000, "it is 007%", 2]]
BEGIN TRY RAISERROR('only a notice', 10, 1) WITH NOWAIT SELECT ERROR_MESSAGE() END TRY BEGIN CATCH SELECT 'caught' END CATCH --> [[null]]
THROW 50001, 'no rows today', 1 --> fails: no rows today
CREATE TABLE #t (a INT PRIMARY KEY) DECLARE @state INT, @number INT
BEGIN TRY BEGIN TRANSACTION INSERT #t VALUES (1) INSERT #t VALUES (1) COMMIT END TRY
BEGIN CATCH SELECT @state = XACT_STATE(), @number = ERROR_NUMBER() IF @@TRANCOUNT > 0 ROLLBACK INSERT #t VALUES (2) END CATCH
SELECT @state, @number, @@TRANCOUNT, a FROM #t
--> [[-1, 2627, 0, 2]]
CREATE TABLE #t (a INT) BEGIN TRAN one INSERT #t VALUES (1) BEGIN TRAN COMMIT
BEGIN TRY THROW 50001, 'mine', 1 END TRY BEGIN CATCH COMMIT TRAN one END CATCH SELECT a, @@TRANCOUNT FROM #t
--> [[1, 0]]
BEGIN TRY BEGIN TRAN SELECT 1 / 0 END TRY BEGIN CATCH COMMIT END CATCH --> fails: cannot be committed
BEGIN TRAN SELECT 1 --> fails: left its transaction open
DECLARE @t TABLE (a INT) BEGIN TRAN INSERT @t VALUES (1) ROLLBACK SELECT * FROM @t --> fails: rows of @t through a rollback
CREATE PROCEDURE dbo.pay_of @name NVARCHAR(3), @bonus INT = 10, @total DECIMAL(8, 1) = NULL OUTPUT AS
BEGIN SET NOCOUNT ON; SELECT @total = pay + @bonus FROM staff WHERE name = @name; RETURN @@ROWCOUNT + 4 END
GO
DECLARE @a DECIMAL(9, 2), @b INT, @c INT, @status INT
EXEC pay_of 'ADAM', DEFAULT, @a OUTPUT
EXECUTE @status = [dbo].[PAY_OF] @total = @b OUT, @bonus = -1, @name = bo
EXEC pay_of 'bo', 1, @c
SELECT @a, @b, @c, @status, SIGN(OBJECT_ID('pay_of', 'P'))
--> [[910.5, 399, null, 5, 1]]
CREATE PROC countdown (@n INT) AS CREATE TABLE #own (n INT) INSERT #own VALUES (@n) INSERT #all SELECT * FROM #own
SET @n -= 1 IF @n > 0 EXEC countdown @n
GO
CREATE TABLE #all (n INT) EXEC countdown 3 SELECT SUM(n), OBJECT_ID('tempdb..#own') FROM #all
--> [[6, null]]
CREATE PROC listing AS SELECT id, name, pay FROM staff WHERE id < 3
GO
DECLARE @t TABLE (id INT, name NVARCHAR(9), pay INT) INSERT @t EXEC listing SELECT * FROM @t ORDER BY id
--> [[1, "Ada", 900], [2, "bo", 400]]
CREATE PROC failing AS
SELECT 1 / 0
GO
EXEC failing
--> fails: in dbo.failing, line 2: Divide by zero
CREATE PROC endless AS EXEC endless
GO
EXEC endless
--> fails: nesting level exceeded
CREATE PROC needy @a INT AS RETURN
GO
EXEC needy
--> fails: expects parameter '@a'
CREATE FUNCTION dbo.half (@n INT, @by INT = 2) RETURNS VARCHAR(9) WITH SCHEMABINDING AS BEGIN RETURN @n / @by END
GO
CREATE FUNCTION dbo.reports (@boss INT) RETURNS TABLE AS RETURN (SELECT id FROM staff WHERE boss = @boss)
GO
CREATE FUNCTION dbo.named (@id INT) RETURNS NVARCHAR(9) AS
BEGIN DECLARE @n NVARCHAR(9) = 'nobody' SELECT @n = name FROM staff WHERE id = @id RETURN @n END
GO
WITH staff AS (SELECT 3 AS id)
SELECT dbo.half(r.id, DEFAULT) + '.', dbo.named(1 + 1), dbo.named(NULL) FROM staff CROSS APPLY dbo.reports(id) r ORDER BY r.id
--> [["2.", "bo", "nobody"], ["2.", "bo", "nobody"]]
CREATE FUNCTION dbo.stepwise (@n INT) RETURNS INT AS BEGIN SET @n += 1 RETURN @n END
GO
SELECT dbo.stepwise(id) FROM staff
--> refused: has several statements, for each row
CREATE TABLE #t (a INT) INSERT #t VALUES (1)
BEGIN TRY BEGIN TRAN DELETE #t OUTPUT deleted.nothing END TRY BEGIN CATCH IF XACT_STATE() = 1 COMMIT ELSE ROLLBACK END CATCH
SELECT a FROM #t
--> [[1]]
EXEC nowhere --> fails: Could not find stored procedure
DECLARE c CURSOR FOR SELECT 1 --> refused: a cursor
EXEC ('SELECT 1') --> refused: dynamic SQL
EXEC sys.sp_executesql N'SELECT 1' --> refused: dynamic SQL
SELECT SOUNDEX(name) FROM staff --> refused: the function SOUNDEX
SELECT lpad(name, 3) FROM staff --> refused: the function LPAD
SELECT dbo.mine(1) --> refused: the function DBO.MINE
SELECT CONVERT(VARCHAR, hired, 131) FROM staff --> refused: CONVERT style 131
SELECT FORMAT(pay, 'C', 'de-DE') FROM staff --> refused: the culture 'de-DE'
SELECT * FROM staff FOR JSON AUTO --> refused: FOR JSON
SELECT * FROM elsewhere.dbo.staff --> refused: another database
SELECT name COLLATE Polish_CI_AS FROM staff --> refused: the collation polish_ci_as
DECLARE @x XML --> refused: the type xml
SET ANSI_NULLS OFF --> refused: SET ANSI_NULLS OFF
BEGIN TRAN SAVE TRAN here --> refused: SAVE
GOTO there --> refused: GOTO
SELECT @nobody --> refused: @nobody is not declared
SELECT id FROM staff LIMIT 1 --> refused: expected a statement
SELECT 'never closed --> refused: never closed
SELECT id > 1 FROM staff --> refused: expected a statement
CREATE TYPE dbo.pairs AS TABLE (id INT PRIMARY KEY, name VARCHAR(5) DEFAULT 'x')
GO
CREATE PROC totals @rows pairs READONLY, @more dbo.pairs READONLY, @n INT = 1 AS
SELECT SUM(id) + @n, MAX(name), (SELECT COUNT(*) FROM @more) FROM @rows
GO
DECLARE @mine dbo.pairs INSERT @mine (id) VALUES (1), (2) EXEC totals @mine EXEC totals @n = 4, @rows = @mine
--> [[7, "x", 0]]
DECLARE @mine dbo.nothing --> refused: Cannot find the table type dbo.nothing
CREATE TYPE dbo.phone FROM VARCHAR(9) --> refused: a type that is not a table
