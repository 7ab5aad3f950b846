-- Runs unchanged in DuckDB and Postgres. `v` holds awkward values of each type, and two of most.
CREATE TABLE v (
    id integer, i integer, j integer, big bigint, small smallint, d decimal(9, 3), e decimal(4, 4), x double precision,
    y double precision, r real, s varchar, t varchar, n varchar, day date, ts timestamp, ts2 timestamp,
    tz timestamptz, flag boolean, doc varchar, written varchar
);
INSERT INTO v VALUES
    (1, 7, 2, 9007199254740993, 300, 2.675, 0.5, 2.675, 0.5, 1.5, 'Straße', 'a', '12', '2024-01-31', '2024-01-31 23:59:59.5', '2024-02-29 00:00:00', '2024-03-31 00:30:00+00', true, '{"a":{"b":[1,"two",null]},"k":"é"}', '2024-01-31'),
    (2, -7, -2, -5, -3, -2.5, -0.0625, -2.5, -3, -0.25, ' padded ', ' ', ' -3.5 ', '2023-12-31', '2024-02-29 12:00:00', '2023-01-31 12:00:01', '2024-10-27 01:30:00+00', false, '{"a":1,"k":null}', '2024-2-30'),
    (3, 0, 3, 0, 0, 0, 0, 0, 0, 0, '', '', '', '2024-02-29', '1969-12-31 23:59:59.25', '1970-01-01 00:00:00', '1999-12-31 23:59:59+00', true, '{}', ' 2024/3/5 7:08:09.1234567'),
    (4, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL, NULL),
    (5, 15, -4, 2147483648, 7, 1234.565, 0.9999, 1e15, 2, 3, 'ΟΔΟΣ İz', 'Σ', '1e2', '2021-01-03', '2021-01-03 00:00:00', '2021-01-04 00:00:00', '2021-01-03 00:00:00+00', false, '[1,2,3]', '2021-01-03T10:20:30+02:00'),
    (6, 1, 1, 1, 1, 0.005, 0.0001, 0.1, 1e-5, 100, 'a,b,,c', ',', 'n/a', '2000-03-31', '2000-03-31 06:07:08.000009', '2000-04-30 06:07:08', '2000-03-31 06:07:08+00', NULL, '{"a":{"b":[]},"k":true}', '01/02/2024'),
    (7, 2, 5, 40, 2, 99.5, 0.25, 3.5, 1.5, 2.5, E'Zebra\n50%_\\x', 'b', '1_000', '2024-12-30', '2024-12-30 18:00:00', '2024-01-30 18:00:00', '2024-12-30 18:00:00+00', true, '{"k":"12"}', '2024-12-30 25:00'),
    (8, 3, NULL, NULL, 1, NULL, 0.1, 0.5, NULL, NULL, 'apple Ébc 12-345', NULL, '0x1F', '2023-02-28', '2023-02-28 13:05:00', NULL, NULL, true, 'null', 'soon');

CREATE TABLE sales (id integer, shop varchar, item varchar, units integer, price decimal(8, 2), sold date);
INSERT INTO sales VALUES
    (1, 'north', 'tea', 3, 2.50, '2024-01-01'), (2, 'North', 'tea', 1, 2.75, '2024-01-05'),
    (3, 'north', 'Coffee', NULL, 4.05, '2024-01-09'), (4, 'south', 'coffee', 8, NULL, '2024-02-01'),
    (5, 'south', 'éclair', 8, 3.10, '2024-02-01'), (6, NULL, 'tea', -2, 2.50, NULL), (7, 'Zed', NULL, 5, 0.99, '2024-03-01');

CREATE TABLE shops (shop varchar, opened date, "Floor Area" integer, "Manager" varchar);
INSERT INTO shops VALUES
    ('north', '2023-12-01', 40, 'ola'), ('north', '2024-01-06', 55, 'Piotr'), ('south', '2024-02-01', NULL, 'Åsa'),
    ('west', '2020-01-01', 10, NULL);
