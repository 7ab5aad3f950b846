CREATE TABLE _sqlpipe(destination VARCHAR, "version" INTEGER, state VARCHAR);
INSERT INTO main._sqlpipe VALUES
    ('paged', 1, '{"paging": {"5748894c91488011": ["df7f4e072d73c15b", {"label": "gated", "source": "5748894c91488011", "fingerprint": "243340462e28a151", "cursor": "id", "type": "INTEGER", "value": "9", "settled": "9", "unsettled": [], "taken_at": 1798907392.8332589, "site": ""}]}}');
CREATE TABLE _sqlpipe_stage_3151d18fbbb2a670(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2), _sqlpipe_row BIGINT);
INSERT INTO main._sqlpipe_stage_3151d18fbbb2a670 VALUES
    (1, '2026-01-10 00:00:00', '1.50', 1),
    (2, '2026-01-19 00:00:00', '3.00', 2),
    (3, '2026-01-28 00:00:00', '4.50', 3),
    (4, '2026-02-06 00:00:00', '6.00', 4);
CREATE TABLE gated(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.gated VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50'),
    (6, '2026-02-24 00:00:00', '9.00'),
    (7, '2026-03-05 00:00:00', '10.50'),
    (8, '2026-03-14 00:00:00', '12.00'),
    (9, '2026-03-23 00:00:00', '13.50');
