CREATE TABLE staff (id INT PRIMARY KEY, name NVARCHAR(20) NOT NULL, team VARCHAR(10), boss INT, pay DECIMAL(8, 2), hired DATE, is_remote BIT)
INSERT staff VALUES
    (1, N'Ada', 'ops', NULL, 900.50, '20190301', 1), (2, N'bo', 'OPS ', 1, 400, '2020-02-29', 0),
    (3, N'Éva', 'dev', 1, 400, '2021-12-31', NULL), (4, N'Zed', 'Dev', 3, NULL, NULL, 1), (5, N'eli', NULL, 3, 150.25, '2024-01-07', 0)
CREATE TABLE sales.visits (staff_id INT, season CHAR(2), n INT)
INSERT sales.visits VALUES (1, 'Q1', 3), (1, 'q1', 4), (1, 'Q2', 5), (2, 'Q2', -8)
