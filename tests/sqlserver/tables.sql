create table people (id integer not null, name text, town text, born date, active boolean, boss integer, credit decimal(8,2));
insert into people values
    (1, 'Ann', 'Oslo', '2000-02-29', true, null, 10.50),
    (2, 'ann', 'oslo', '1999-12-31', false, 1, -0.05),
    (3, 'Ann ', 'Oslo ', '2021-01-03', null, 1, 9.99),
    (4, ' Zoë', 'Łódź', '2024-12-30', true, 2, null),
    (5, 'Straße [1]', null, null, true, 4, 999999.95),
    (6, '', '東京', '1969-07-20', false, 4, 10.50),
    (7, null, 'Oslo', '2023-01-31', null, null, 0),
    (8, '50%_a😀b', 'a,b,,c', '2016-01-01', true, 7, 2.25);
create table sales (id integer not null, person integer, at_ timestamp, units integer, price decimal(10,2), mass double, code text);
insert into sales values
    (1, 1, '2023-12-31 23:59:59.999999', 3, 19.99, 0.5, '42'),
    (2, 1, '2024-01-01 00:00:00', -7, -45.55, 1.5, ' 7 '),
    (3, 2, '2024-01-31 10:30:00', 2000000000, 0.01, 2.5, '12.50'),
    (4, 2, '2024-02-29 12:00:05.25', 2000000000, 0.02, -2.5, ''),
    (5, 3, '2024-02-29 12:00:05.25', null, null, null, '1,200'),
    (6, null, null, 1, 100, 1.115, '1e2'),
    (7, 4, '2024-12-30 07:00:00', 4, 100, 12.25, null),
    (8, 9, '1969-12-31 23:59:59.5', 5, 7.35, 0.125, '-');
create table notes (id integer not null, day text, doc text, phone text);
insert into notes values
    (1, '31/12/2023', '{"a": "x", "b": {"c": 5}}', '+47 (22) 33-44'),
    (2, '1/2/2024', '{"a": null, "list": [1, "two"]}', '0047'),
    (3, '30/02/2024', '{}', 'none'),
    (4, '2024-02-29', null, ''),
    (5, '', '{"a": true}', null),
    (6, '01.02.2024', '{"A": "capital"}', 'tel:😀12');
