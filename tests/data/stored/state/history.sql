PRAGMA journal_mode = WAL;
PRAGMA user_version = 2;
BEGIN TRANSACTION;
CREATE TABLE alerted (
    target TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (target, key)) WITHOUT ROWID;
INSERT INTO "alerted" VALUES('dev','["job/webhook/1", "job"]','{"is_down": false, "is_failing": false, "failed_at": 1798907320.5391338, "said": {"failure": 1799020800.0}, "told": 1, "untold": 0, "latest": null, "seen": ["20270102-162839-788b93c5"], "watched_since": null}');
CREATE TABLE alerts (
    number INTEGER PRIMARY KEY, target TEXT NOT NULL, created_at TEXT NOT NULL, channel TEXT NOT NULL,
    message TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, attempted_at TEXT, error TEXT, delivered_at TEXT);
INSERT INTO "alerts" VALUES(1,'dev','2027-01-04T00:00:00+00:00','job/webhook/1','{"event": "failure", "title": "job failed", "project": "state", "target": "dev", "at": "2027-01-04T00:00:00+00:00", "pipeline": "job", "run_id": "20270102-162839-788b93c5", "error": "check: pipelines/job.yml:7: Catalog Error: Table with name fixed does not exist!\n  Did you mean \"pg_views\"?", "details": ["Started: 2027-01-02 16:28:40 UTC", "Trigger: window 2027-01-02T00:00:00+00:00/2027-01-03T00:00:00+00:00", "See: sqlpipe runs 20270102-162839-788b93c5", "To go on from there: sqlpipe retry 20270102-162839-788b93c5"], "alerts": []}',1,'2027-01-04T00:00:00+00:00','127.0.0.1:36997 answered with HTTP status 503 ""',NULL);
INSERT INTO "alerts" VALUES(2,'dev','2027-01-04T00:00:00+00:00','job/webhook/1','{"event": "recovery", "title": "job has recovered", "project": "state", "target": "dev", "at": "2027-01-04T00:00:00+00:00", "pipeline": "job", "run_id": "20270102-162839-83c172ab", "error": null, "details": ["Started: 2027-01-02 16:28:41 UTC", "Trigger: window 2027-01-03T00:00:00+00:00/2027-01-04T00:00:00+00:00", "See: sqlpipe runs 20270102-162839-83c172ab", "Windows that failed and have yet to succeed: 1"], "alerts": []}',0,NULL,NULL,NULL);
CREATE TABLE decisions (
    first_id TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (first_id, path)) WITHOUT ROWID;
INSERT INTO "decisions" VALUES('20270102-162839-513a3c0b','#variables','{}');
INSERT INTO "decisions" VALUES('20270102-162839-788b93c5','#variables','{}');
INSERT INTO "decisions" VALUES('20270102-162839-83c172ab','#variables','{}');
INSERT INTO "decisions" VALUES('20270102-162839-fe5da270','#variables','{}');
CREATE TABLE files (
    trigger_id INTEGER NOT NULL, path TEXT NOT NULL, seen TEXT NOT NULL, seen_at TEXT NOT NULL,
    really_seen_at TEXT NOT NULL, fired TEXT, is_gone INTEGER NOT NULL, PRIMARY KEY (trigger_id, path)) WITHOUT ROWID;
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, pipeline TEXT, command TEXT NOT NULL,
    target TEXT NOT NULL, started_at TEXT NOT NULL, arguments TEXT NOT NULL, vars TEXT NOT NULL,
    status TEXT NOT NULL,
    duration REAL NOT NULL, variables TEXT NOT NULL, error TEXT, retry_of TEXT, first_id TEXT NOT NULL, now TEXT, firing TEXT NOT NULL DEFAULT 'null', trigger_id INTEGER, trigger_name TEXT, subject TEXT NOT NULL DEFAULT '', holder TEXT NOT NULL DEFAULT '', is_cancelling INTEGER NOT NULL DEFAULT 0);
INSERT INTO "runs" VALUES(1,'20270102-162839-513a3c0b','job','run','dev','2027-01-02T16:28:39.459473+00:00','{}','{}','Succeeded',6.73028577002696692943e-01,'{}',NULL,NULL,'20270102-162839-513a3c0b','{"\u0000type":["datetime","2027-01-04T00:00:00+00:00"]}','{"trigger_id":1,"type":"window","name":"window","scheduled_at":{"\u0000type":["datetime","2027-01-02T00:00:00+00:00"]},"zone":"UTC","start":{"\u0000type":["datetime","2027-01-01T00:00:00+00:00"]},"end":{"\u0000type":["datetime","2027-01-02T00:00:00+00:00"]},"path":null}',1,'window','2027-01-01T00:00:00+00:00/2027-01-02T00:00:00+00:00','',0);
INSERT INTO "runs" VALUES(2,'20270102-162839-788b93c5','job','run','dev','2027-01-02T16:28:40.241027+00:00','{}','{}','Failed',2.98106655998708447441e-01,'{}','check: pipelines/job.yml:7: Catalog Error: Table with name fixed does not exist!
  Did you mean "pg_views"?',NULL,'20270102-162839-788b93c5','{"\u0000type":["datetime","2027-01-04T00:00:00+00:00"]}','{"trigger_id":1,"type":"window","name":"window","scheduled_at":{"\u0000type":["datetime","2027-01-03T00:00:00+00:00"]},"zone":"UTC","start":{"\u0000type":["datetime","2027-01-02T00:00:00+00:00"]},"end":{"\u0000type":["datetime","2027-01-03T00:00:00+00:00"]},"path":null}',1,'window','2027-01-02T00:00:00+00:00/2027-01-03T00:00:00+00:00','',0);
INSERT INTO "runs" VALUES(3,'20270102-162839-83c172ab','job','run','dev','2027-01-02T16:28:41.362969+00:00','{}','{}','Succeeded',5.2933138099979260005e-01,'{}',NULL,NULL,'20270102-162839-83c172ab','{"\u0000type":["datetime","2027-01-04T00:00:00+00:00"]}','{"trigger_id":1,"type":"window","name":"window","scheduled_at":{"\u0000type":["datetime","2027-01-04T00:00:00+00:00"]},"zone":"UTC","start":{"\u0000type":["datetime","2027-01-03T00:00:00+00:00"]},"end":{"\u0000type":["datetime","2027-01-04T00:00:00+00:00"]},"path":null}',1,'window','2027-01-03T00:00:00+00:00/2027-01-04T00:00:00+00:00','',0);
INSERT INTO "runs" VALUES(4,'20270102-162839-fe5da270','nightly','run','dev','2027-01-02T16:28:39.501757+00:00','{}','{}','Succeeded',9.72263998846756294369e-04,'{}',NULL,NULL,'20270102-162839-fe5da270','{"\u0000type":["datetime","2027-01-04T00:00:00+00:00"]}','{"trigger_id":2,"type":"schedule","name":"schedule","scheduled_at":{"\u0000type":["datetime","2027-01-03T02:30:00+00:00"]},"zone":"UTC","start":null,"end":null,"path":null}',2,'schedule','','',0);
CREATE TABLE steps (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT NOT NULL, error TEXT, duration REAL NOT NULL, attempts INTEGER NOT NULL,
    rows INTEGER, reused INTEGER NOT NULL, withheld INTEGER NOT NULL, started_at TEXT, inputs TEXT NOT NULL DEFAULT 'null', sql TEXT NOT NULL DEFAULT '[]', UNIQUE (run_id, path));
INSERT INTO "steps" VALUES(1,'20270102-162839-513a3c0b','note','sql','note','Succeeded','{"rows":1}',NULL,2.42417812001804122701e-01,1,1,0,0,'2027-01-02T16:28:39.460148+00:00','{}','["insert into days values (CAST(''2027-01-01'' AS DATE))"]');
INSERT INTO "steps" VALUES(2,'20270102-162839-fe5da270','nothing','wait','nothing','Succeeded','null',NULL,4.32942000770708546042e-04,1,NULL,0,0,'2027-01-02T16:28:39.502305+00:00','{"seconds":0.0}','[]');
INSERT INTO "steps" VALUES(3,'20270102-162839-513a3c0b','check','lookup','check','Succeeded','{"rows":[{"day":{"\u0000type":["date","2027-01-01"]}}],"first":{"day":{"\u0000type":["date","2027-01-01"]}},"count":1}',NULL,4.29335453001840505748e-01,1,1,0,0,'2027-01-02T16:28:39.702943+00:00','{}','["from \"days\""]');
INSERT INTO "steps" VALUES(4,'20270102-162839-788b93c5','note','sql','note','Succeeded','{"rows":1}',NULL,2.48127311999269295483e-01,1,1,0,0,'2027-01-02T16:28:40.241767+00:00','{}','["insert into days values (CAST(''2027-01-02'' AS DATE))"]');
INSERT INTO "steps" VALUES(5,'20270102-162839-788b93c5','check','lookup','check','Failed','null','pipelines/job.yml:7: Catalog Error: Table with name fixed does not exist!
  Did you mean "pg_views"?',4.40464550010801758617e-02,1,NULL,0,0,'2027-01-02T16:28:40.490230+00:00','{}','["from \"fixed\""]');
INSERT INTO "steps" VALUES(6,'20270102-162839-83c172ab','note','sql','note','Succeeded','{"rows":1}',NULL,4.06345067000074777752e-01,1,1,0,0,'2027-01-02T16:28:41.363545+00:00','{}','["insert into days values (CAST(''2027-01-03'' AS DATE))"]');
INSERT INTO "steps" VALUES(7,'20270102-162839-83c172ab','check','lookup','check','Succeeded','{"rows":[{"day":{"\u0000type":["date","2027-01-01"]}},{"day":{"\u0000type":["date","2027-01-02"]}},{"day":{"\u0000type":["date","2027-01-03"]}}],"first":{"day":{"\u0000type":["date","2027-01-01"]}},"count":3}',NULL,1.162870480002311524e-01,1,3,0,0,'2027-01-02T16:28:41.770241+00:00','{}','["from \"days\""]');
CREATE TABLE ticks (target TEXT PRIMARY KEY, ticked_at TEXT NOT NULL, is_marked INTEGER NOT NULL);
INSERT INTO "ticks" VALUES('dev','2027-01-04T00:00:00+00:00',1);
CREATE TABLE triggers (
    number INTEGER PRIMARY KEY, target TEXT NOT NULL, pipeline TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    fingerprint TEXT NOT NULL, since TEXT, through TEXT, gone_at TEXT);
INSERT INTO "triggers" VALUES(1,'dev','job','window','window','2bc8b81e513829e5 9dfbb5e25101c06e',NULL,'2027-01-04T00:00:00+00:00',NULL);
INSERT INTO "triggers" VALUES(2,'dev','nightly','schedule','schedule','b1190fe31e91af6c 9dfbb5e25101c06e',NULL,'2027-01-03T02:30:00+00:00',NULL);
CREATE TABLE windows (
    trigger_id INTEGER NOT NULL, ends_at TEXT NOT NULL, starts_at TEXT NOT NULL, noticed_at TEXT NOT NULL,
    first_id TEXT, attempts INTEGER NOT NULL, has_succeeded INTEGER NOT NULL,
    PRIMARY KEY (trigger_id, ends_at)) WITHOUT ROWID;
INSERT INTO "windows" VALUES(1,'2027-01-02T00:00:00+00:00','2027-01-01T00:00:00+00:00','2027-01-04T00:00:00+00:00','20270102-162839-513a3c0b',1,1);
INSERT INTO "windows" VALUES(1,'2027-01-03T00:00:00+00:00','2027-01-02T00:00:00+00:00','2027-01-04T00:00:00+00:00','20270102-162839-788b93c5',1,0);
INSERT INTO "windows" VALUES(1,'2027-01-04T00:00:00+00:00','2027-01-03T00:00:00+00:00','2027-01-04T00:00:00+00:00','20270102-162839-83c172ab',1,1);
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
