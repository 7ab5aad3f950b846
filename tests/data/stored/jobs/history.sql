PRAGMA journal_mode = WAL;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE alerted (
    target TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (target, key)) WITHOUT ROWID;
CREATE TABLE alerts (
    number INTEGER PRIMARY KEY, target TEXT NOT NULL, created_at TEXT NOT NULL, channel TEXT NOT NULL,
    message TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, attempted_at TEXT, error TEXT, delivered_at TEXT);
CREATE TABLE decisions (
    first_id TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (first_id, path)) WITHOUT ROWID;
INSERT INTO "decisions" VALUES('20270103-014125-f49f1932','#variables','{}');
INSERT INTO "decisions" VALUES('20270103-014125-f49f1932','unanswered#job','{"failures":0,"was_asked":true,"job_id":null}');
INSERT INTO "decisions" VALUES('20270103-014125-f49f1932','watched#job','{"failures":0,"was_asked":false,"job_id":"1"}');
CREATE TABLE files (
    trigger_id INTEGER NOT NULL, path TEXT NOT NULL, seen TEXT NOT NULL, seen_at TEXT NOT NULL,
    really_seen_at TEXT NOT NULL, fired TEXT, is_gone INTEGER NOT NULL, PRIMARY KEY (trigger_id, path)) WITHOUT ROWID;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, pipeline TEXT, command TEXT NOT NULL,
    target TEXT NOT NULL, started_at TEXT NOT NULL, arguments TEXT NOT NULL, vars TEXT NOT NULL,
    status TEXT NOT NULL,
    duration REAL NOT NULL, variables TEXT NOT NULL, error TEXT, retry_of TEXT, first_id TEXT NOT NULL, now TEXT, firing TEXT NOT NULL DEFAULT 'null', trigger_id INTEGER, trigger_name TEXT, subject TEXT NOT NULL DEFAULT '', holder TEXT NOT NULL DEFAULT '', is_cancelling INTEGER NOT NULL DEFAULT 0);
INSERT INTO "runs" VALUES(1,'20270103-014125-f49f1932','job','run','dev','2027-01-03T01:41:25.064131+00:00','{}','{}','Failed',4.5944102500004646572e-01,'{}','watched: pipelines/job.yml:2: lost sight of run 1: Databricks, at connection ''bricks'': Something broke
  It may still be going. A retry takes it up, and starts no other.',NULL,'20270103-014125-f49f1932','null','null',NULL,NULL,'','',0);
CREATE TABLE steps (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT NOT NULL, error TEXT, duration REAL NOT NULL, attempts INTEGER NOT NULL,
    rows INTEGER, reused INTEGER NOT NULL, withheld INTEGER NOT NULL, started_at TEXT, inputs TEXT NOT NULL DEFAULT 'null', sql TEXT NOT NULL DEFAULT '[]', UNIQUE (run_id, path));
INSERT INTO "steps" VALUES(1,'20270103-014125-f49f1932','watched','databricks','watched','Failed','null','pipelines/job.yml:2: lost sight of run 1: Databricks, at connection ''bricks'': Something broke
  It may still be going. A retry takes it up, and starts no other.',4.33861735000050430244e-01,1,NULL,0,0,'2027-01-03T01:41:25.064525+00:00','{"connection":"bricks","notebook":"/watched"}','[]');
INSERT INTO "steps" VALUES(2,'20270103-014125-f49f1932','unanswered','databricks','unanswered','Failed','null','pipelines/job.yml:3: Databricks, at connection ''bricks'': Something broke',2.26137060000155543093e-02,1,NULL,0,0,'2027-01-03T01:41:25.498665+00:00','{"connection":"bricks","notebook":"/unanswered"}','[]');
CREATE TABLE ticks (target TEXT PRIMARY KEY, ticked_at TEXT NOT NULL, is_marked INTEGER NOT NULL);
CREATE TABLE triggers (
    number INTEGER PRIMARY KEY, target TEXT NOT NULL, pipeline TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    fingerprint TEXT NOT NULL, since TEXT, through TEXT, gone_at TEXT);
CREATE TABLE windows (
    trigger_id INTEGER NOT NULL, ends_at TEXT NOT NULL, starts_at TEXT NOT NULL, noticed_at TEXT NOT NULL,
    first_id TEXT, attempts INTEGER NOT NULL, has_succeeded INTEGER NOT NULL,
    PRIMARY KEY (trigger_id, ends_at)) WITHOUT ROWID;
CREATE INDEX runs_by_chain ON runs (first_id);
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_pipeline ON runs (pipeline, number);
CREATE INDEX runs_by_outcome ON runs (pipeline, status, number);
CREATE INDEX runs_by_start ON runs (started_at);
CREATE INDEX runs_by_trigger ON runs (trigger_name, number) WHERE trigger_name IS NOT NULL;
CREATE INDEX runs_by_subject ON runs (trigger_id, subject) WHERE trigger_id IS NOT NULL;
CREATE INDEX runs_by_holder ON runs (holder) WHERE holder <> '';
CREATE INDEX open_windows ON windows (has_succeeded, trigger_id, ends_at) WHERE has_succeeded = 0;
CREATE INDEX present_files ON files (is_gone, trigger_id) WHERE is_gone = 0;
CREATE INDEX undelivered_alerts ON alerts (target, number) WHERE delivered_at IS NULL;
COMMIT;
