SELECT 7 / 2, -7 / 2, -7 % 2, 7 / 2.0, 2 / 3.0, 1 + '2', '3' * 2, 8 / -2 * 2 --> [[3, -3, -1, 3.5, 0.666666, 3, 6, -2]]
SELECT pay / 3, pay * 1.5, pay % 7, id / 3.0, pay + id FROM staff WHERE id = 1 --> [[300.166666, 1350.75, 4.5, 0.333333, 901.5]]
SELECT CAST(1 AS DECIMAL(18, 6)) / CAST(3 AS DECIMAL(18, 6)), 3000000000 / 7 --> [[0.33333333333333333333, 428571428.571428]]
SELECT CAST(1 AS DECIMAL(38, 20)) / 3, CAST(123456789012.5 AS DECIMAL(18, 2)) * CAST(1000000000 AS DECIMAL(18, 2)) --> [[0.33333333333333333333, 123456789012500000000]]
SELECT CAST(10 AS MONEY) / 3, $1.5 * 2, CAST(1 AS FLOAT) / 4, 1e3 --> [[3.3333, 3, 0.25, 1000]]
SELECT AVG(n), AVG(n * 1.0), AVG(CAST(n AS FLOAT)), SUM(n), AVG(DISTINCT n / 2) FROM sales.visits WHERE n <> 3 --> [[0, 0.333333, 0.3333333333333333, 1, -1]]
SELECT AVG(pay), COUNT(pay), COUNT_BIG(*), VARP(boss), STDEVP(boss) FROM staff --> [[462.6875, 4, 5, 1, 1]]
SELECT AVG(id), SUM(id) FROM staff WHERE id < 0 --> [[null, null]]
SELECT ROUND(2.5, 0), ROUND(-2.5, 0), ROUND(2.5e0, 0), ROUND(1250, -2), ROUND(1.99, 1, 1), ROUND(-1.99e0, 0, 1) --> [[3, -3, 3, 1300, 1.9, -1]]
SELECT ROUND(pay, id - 4) FROM staff WHERE id IN (1, 5) ORDER BY id --> [[1000], [150.3]]
SELECT CEILING(1.2), FLOOR(-1.2), CEILING(7 / 2), ABS(-3), SIGN(-0.5), SQUARE(3), SQRT(16) --> [[2, -2, 3, 3, -1, 9, 4]]
SELECT POWER(2, 10), POWER(2, -1), POWER(2.0, -2), POWER(2e0, -2), LOG(8, 2), LOG(EXP(1)), LOG10(100), DEGREES(1), RADIANS(180) --> [[1024, 0, 0.3, 0.25, 3, 1, 2, 57, 3]]
SELECT 6 & 3, 6 | 3, 6 ^ 3, ~6, ~CAST(1 AS BIT), is_remote & 1, is_remote + 1 FROM staff WHERE id = 1 --> [[2, 7, 5, -7, false, 1, 2]]
SELECT CAST(2.9 AS INT), CAST(-2.9e0 AS INT), CAST($2.5 AS INT), CAST(2.345 AS DECIMAL(5, 2)), CAST(-5 AS BIT), CAST('true' AS BIT) --> [[2, -2, 3, 2.35, true, true]]
SELECT TRY_CAST(v AS INT), TRY_CAST(v AS DECIMAL(4, 1)), TRY_CAST(v AS FLOAT), TRY_CONVERT(MONEY, v), ISNUMERIC(v)
FROM (VALUES (1, ' 12 '), (2, '1.25'), (3, ''), (4, '1e2'), (5, '$1,200'), (6, '99999999999'), (7, 'x'), (8, NULL)) t(n, v) ORDER BY n
--> [[12, 12, 12, 12, 1], [null, 1.3, 1.25, 1.25, 1], [0, null, 0, 0, 0], [null, null, 100, null, 1], [null, null, null, 1200, 1], [null, null, 99999999999, 99999999999, 1], [null, null, null, null, 0], [null, null, null, null, 0]]
SELECT TRY_CAST(300 AS TINYINT), TRY_CAST(999.96 AS DECIMAL(4, 1)), TRY_CAST(1e30 AS DECIMAL(9, 0)), TRY_CAST('abc' AS UNIQUEIDENTIFIER) --> [[null, null, null, null]]
SELECT CAST(12345 AS VARCHAR(3)), CAST(1.50 AS VARCHAR), CAST(0.5 AS VARCHAR), CAST($1234.567 AS VARCHAR), CONVERT(VARCHAR, $1234567.5, 1), CAST(CAST(1 AS BIT) AS CHAR(2)) --> [["*", "1.50", "0.5", "1234.57", "1,234,567.50", "1 "]]
SELECT CAST(1234567e0 AS VARCHAR), CAST(0.125e0 AS VARCHAR), CAST(100e0 AS VARCHAR), CAST(0e0 AS VARCHAR), CAST(-1e-5 AS VARCHAR), CONVERT(VARCHAR, 1.5e0, 1) --> [["1.23457e+006", "0.125", "100", "0", "-1e-005", "1.5000000e+000"]]
SELECT FORMAT(-1234.567, 'N2'), FORMAT(0.256, 'P1'), FORMAT(1234.5, 'C'), FORMAT(42, 'D5'), FORMAT(0.5, '#.##'), FORMAT(1234567, '#,##0'), FORMAT(5, '0.0#'), FORMAT(123456789, '###-##-####') --> [["-1,234.57", "25.6%", "$1,234.50", "00042", ".5", "1,234,567", "5.0", "123-45-6789"]]
SELECT STR(12.345, 7, 2), STR(12.5), STR(12345, 3), STR(123.45, 5, 2) --> [["  12.35", "        13", "***", "123.5"]]
SELECT GREATEST(1, NULL, 2.5), LEAST('b', 'A', NULL), CHOOSE(2, 'a', 'b'), CHOOSE(3, 'a', 'b'), NULLIF(0, 0), COALESCE(NULL, '5', 1) + 1 --> [[2.5, "A", "b", null, null, 6]]
SELECT 1 / (id - 1) FROM staff --> fails: Divide by zero
SELECT pay / 0 FROM staff --> fails: Divide by zero
SELECT 1e0 / (id - 1) FROM staff --> fails: Divide by zero
BEGIN TRY SELECT 2147483647 + id FROM staff END TRY BEGIN CATCH SELECT ERROR_NUMBER() END CATCH --> [[8115]]
SELECT 1 + name FROM staff WHERE id = 1 --> fails: converting the nvarchar value 'Ada' to data type int
SELECT CAST(123.45 AS VARCHAR(3)) --> fails: Arithmetic overflow
SELECT SUM(is_remote) FROM staff --> fails: Operand data type bit
SELECT FORMAT(id * 1.0 / NULLIF(SUM(id) OVER (), 0), 'P0') FROM staff WHERE id IN (1, 3) ORDER BY id --> [["25%"], ["75%"]]
SELECT CAST(-1234.5678915 AS DECIMAL(38, 18)) * CAST(1 AS DECIMAL(38, 18)), CAST(0.0000009 AS DECIMAL(30, 20)) * CAST(1 AS DECIMAL(30, 20)), CAST(0.0000009 AS DECIMAL(30, 10)) * CAST(1 AS DECIMAL(30, 10)), CAST(0.5 AS DECIMAL(38, 37)) * CAST(-0.25 AS DECIMAL(38, 37)) --> [[-1234.567892, 0.0000009, 0.000001, -0.125]]
