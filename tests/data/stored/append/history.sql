PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE decisions (
    first_id TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (first_id, path)) WITHOUT ROWID;
INSERT INTO "decisions" VALUES('20270102-162758-643fdc','#variables','{}');
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, pipeline TEXT, command TEXT NOT NULL,
    target TEXT NOT NULL, started_at TEXT NOT NULL, arguments TEXT NOT NULL, vars TEXT NOT NULL,
    status TEXT NOT NULL,
    duration REAL NOT NULL, variables TEXT NOT NULL, error TEXT, retry_of TEXT, first_id TEXT NOT NULL, now TEXT);
INSERT INTO "runs" VALUES(1,'20270102-162758-643fdc','job','run','dev','{"\u0000type":["datetime","2027-01-02T16:27:58.674655+00:00"]}','{}','{}','Running',0.0,'{}',NULL,NULL,'20270102-162758-643fdc','null');
CREATE TABLE steps (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT NOT NULL, error TEXT, duration REAL NOT NULL, attempts INTEGER NOT NULL,
    rows INTEGER, reused INTEGER NOT NULL, withheld INTEGER NOT NULL, UNIQUE (run_id, path));
INSERT INTO "steps" VALUES(1,'20270102-162758-643fdc','appended','copy','appended','Running','null',NULL,0.0,0,NULL,0,0);
CREATE INDEX runs_by_chain ON runs (first_id);
COMMIT;
