CREATE SEQUENCE _sqlpipe_builds INCREMENT BY 1 MINVALUE 1 MAXVALUE 9223372036854775807 START 1 NO CYCLE;
COMMENT ON SEQUENCE _sqlpipe_builds IS '{"version": 1, "nodes": {"rates": {"recipe": "26c8b7008ce29fab", "inputs": {"files seeds/rates.csv": "7d69dea46914b9ec"}, "stamp": "f3d29cfd25b9d9ae", "identity": "1 rows", "was_increment": false}, "recent": {"recipe": "338a396ebc107b97", "inputs": {"\"main\".\"orders\"": "e38bca95409e4e77"}, "stamp": "view", "identity": "4c3e6fd9a84dfa34620a391ee76f3f01", "was_increment": false}, "doubled": {"recipe": "1b223c49a47791a6", "inputs": {"\"main\".\"rates\"": "f3d29cfd25b9d9ae"}, "stamp": "c56188412f415b2d", "identity": "1 rows", "was_increment": false}, "totals": {"recipe": "4aabe8c86d7474cf", "inputs": {"\"main\".\"recent\"": "64bf9b0c24d51135"}, "stamp": "6a651a5fefc196b9", "identity": "1 rows", "was_increment": false}}}';
CREATE TABLE doubled(rate BIGINT);
INSERT INTO main.doubled VALUES
    (4);
CREATE TABLE orders(id INTEGER, at_ TIMESTAMP, amount DECIMAL(6,2));
INSERT INTO main.orders VALUES
    (1, '2026-01-10 00:00:00', '1.50'),
    (2, '2026-01-19 00:00:00', '3.00'),
    (3, '2026-01-28 00:00:00', '4.50'),
    (4, '2026-02-06 00:00:00', '6.00'),
    (5, '2026-02-15 00:00:00', '7.50');
CREATE TABLE rates(id BIGINT, rate BIGINT);
INSERT INTO main.rates VALUES
    (1, 2);
CREATE TABLE totals(total DECIMAL(38,2));
INSERT INTO main.totals VALUES
    ('18.00');
CREATE VIEW recent AS SELECT * FROM orders WHERE (id > 2);
