create table dbo.Customers (
    customer_id varchar(20),
    name nvarchar(100),
    email varchar(200),
    phone varchar(30),
    born date,
    joined date,
    spend decimal(12, 2),
    as_of date,
    age bigint,
    tenure_days bigint,
    age_group varchar(20),
    segment varchar(20)
);
