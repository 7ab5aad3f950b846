create table orders as select range::int as id, date '2026-01-01' + range::int as day, 1 as amount from range(1, 6);
