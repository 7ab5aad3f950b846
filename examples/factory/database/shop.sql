create table dbo.Products (id int primary key, title nvarchar(50), price decimal(8, 2), updated_at datetime2);
create table dbo.Orders (id int primary key, quantity int, updated_at datetime2);
create table dbo.Catalogue (
    table_name varchar(50) primary key,
    column_list varchar(200),
    loaded_to datetime2 default '2000-01-01'
);
GO
insert into dbo.Catalogue (table_name, column_list) values ('Products', 'id, title, price'), ('Orders', 'id, quantity');
insert into dbo.Orders select value, value % 5 + 1, dateadd(minute, value, '2026-01-01') from generate_series(1, 6500);
GO
create procedure dbo.SaveCheckpoint @table varchar(50), @to datetime2 as
    update dbo.Catalogue set loaded_to = @to where table_name = @table;
