CREATE TABLE _sqlpipe(destination VARCHAR, "version" INTEGER, state VARCHAR);
INSERT INTO main._sqlpipe VALUES
    ('arrived', 1, '{"loads": {"2fc8963e71618877": 2}, "files": {"a00f55bfa21c6e77": {"in/a.csv": "7 1798907288891578358 1d1c91d15ace6e21ea5f551e"}}}');
CREATE TABLE arrived(id BIGINT);
INSERT INTO main.arrived VALUES
    (1),
    (2);
