CREATE TABLE _sqlpipe(destination VARCHAR, "version" INTEGER, state VARCHAR);
INSERT INTO main._sqlpipe VALUES
    ('appended', 1, '{"checkpoints": {"761a9ece6c9ec428": {"label": "orders", "source": "761a9ece6c9ec428", "fingerprint": "2f333ac52f6be0cc", "cursor": "id", "type": "INTEGER", "value": "5", "settled": "5", "unsettled": [], "taken_at": 1798907275.4558709, "site": ""}}}'),
    ('merged', 1, '{"checkpoints": {"8d7936913e49aee4": {"label": "a query", "source": "8d7936913e49aee4", "fingerprint": "fa22d6e82975a740", "cursor": "at_", "type": "TIMESTAMP", "value": "2026-02-15 00:00:00", "settled": null, "unsettled": [], "taken_at": 1798907275.5603247, "site": "ef18794a5559917d"}}}'),
    ('modelled', 1, '{"checkpoints": {"model": {"label": "modelled", "source": "31c5034c2770d090", "fingerprint": "b164fdb8d03b8091", "cursor": "at_", "type": "TIMESTAMP", "value": "2026-02-15 00:00:00", "settled": null, "unsettled": [], "taken_at": 1798907276.2521322, "site": ""}}}');
CREATE TABLE appended(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.appended VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50');
CREATE TABLE merged(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.merged VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50');
CREATE TABLE modelled(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.modelled VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50');
CREATE TABLE orders(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.orders VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50');
