CREATE TABLE orders(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.orders VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50');
