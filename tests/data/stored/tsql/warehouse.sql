CREATE SCHEMA dbo;
CREATE SCHEMA _sqlpipe_tsql;
CREATE TABLE _sqlpipe_tsql.tsql_objects(format INTEGER, kind VARCHAR, "name" VARCHAR, parent VARCHAR, "text" VARCHAR);
INSERT INTO _sqlpipe_tsql.tsql_objects VALUES
    (1, 'FUNCTION', 'dbo.halved', '', 'CREATE FUNCTION dbo.halved(@n INT) RETURNS INT AS BEGIN RETURN @n / 2 END
'),
    (1, 'PROCEDURE', 'dbo.add_sale', '', 'CREATE PROCEDURE dbo.add_sale @id INT, @amount INT = 7 AS INSERT sales VALUES (@id, dbo.halved(@amount))
');
CREATE TABLE dbo.sales(id INTEGER, amount INTEGER, PRIMARY KEY(id));
INSERT INTO dbo.sales VALUES
    (1, 5);
