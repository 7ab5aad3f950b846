-- A dump of the history that sqlpipe wrote at format version 1: a success, a failure, and a killed run.
PRAGMA journal_mode = WAL;
PRAGMA user_version = 1;
BEGIN TRANSACTION;
CREATE TABLE decisions (
    first_id TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (first_id, path)) WITHOUT ROWID;
INSERT INTO "decisions" VALUES('20270102-130810-ac0a04','#variables','{}');
INSERT INTO "decisions" VALUES('20270102-130810-ac0a04','each','[{"amount":{"\u0000type":["decimal","1.50"]}},{"amount":{"\u0000type":["decimal","2.25"]}}]');
INSERT INTO "decisions" VALUES('20270102-130810-ecb731','#variables','{}');
INSERT INTO "decisions" VALUES('20270102-130811-685707','#variables','{}');
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, pipeline TEXT, command TEXT NOT NULL,
    target TEXT NOT NULL, started_at TEXT NOT NULL, arguments TEXT NOT NULL, vars TEXT NOT NULL,
    status TEXT NOT NULL,
    duration REAL NOT NULL, variables TEXT NOT NULL, error TEXT, retry_of TEXT, first_id TEXT NOT NULL, now TEXT);
INSERT INTO "runs" VALUES(1,'20270102-130810-ecb731','fine','run','dev','{"\u0000type":["datetime","2027-01-02T13:08:10.206625+00:00"]}','{}','{}','Succeeded',5.79633300003479234874e-03,'{"text":"\u017c\u00f3\u0142w"}',NULL,NULL,'20270102-130810-ecb731','null');
INSERT INTO "runs" VALUES(2,'20270102-130810-ac0a04','job','run','dev','{"\u0000type":["datetime","2027-01-02T13:08:10.600579+00:00"]}','{"day":{"\u0000type":["date","2027-01-31"]}}','{}','Failed',7.14350020007259445264e-02,'{}','each[0]/add: pipelines/job.yml:9: Catalog Error: Table with name t does not exist!
  Did you mean "pg_tables"?',NULL,'20270102-130810-ac0a04','{"\u0000type":["datetime","2027-02-01T07:00:00+00:00"]}');
INSERT INTO "runs" VALUES(3,'20270102-130811-685707','slow','run','dev','{"\u0000type":["datetime","2027-01-02T13:08:11.048536+00:00"]}','{}','{}','Running',0.0,'{}',NULL,NULL,'20270102-130811-685707','null');
CREATE TABLE steps (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT NOT NULL, error TEXT, duration REAL NOT NULL, attempts INTEGER NOT NULL,
    rows INTEGER, reused INTEGER NOT NULL, withheld INTEGER NOT NULL, UNIQUE (run_id, path));
INSERT INTO "steps" VALUES(1,'20270102-130810-ecb731','pause','wait','pause','Succeeded','null',NULL,2.41784000536426901817e-04,1,NULL,0,0);
INSERT INTO "steps" VALUES(2,'20270102-130810-ecb731','note','set','note','Succeeded','{"text":"\u017c\u00f3\u0142w"}',NULL,1.19013000585255213081e-04,1,NULL,0,0);
INSERT INTO "steps" VALUES(3,'20270102-130810-ac0a04','amounts','lookup','amounts','Succeeded','{"rows":[{"amount":{"\u0000type":["decimal","1.50"]}},{"amount":{"\u0000type":["decimal","2.25"]}}],"first":{"amount":{"\u0000type":["decimal","1.50"]}},"count":2}',NULL,5.75472299988177837803e-02,1,2,0,0);
INSERT INTO "steps" VALUES(4,'20270102-130810-ac0a04','each','for_each','each','Failed','{"failed":[{"amount":{"\u0000type":["decimal","1.50"]}},{"amount":{"\u0000type":["decimal","2.25"]}}]}','2 of 2 iterations failed; each[0]/add: pipelines/job.yml:9: Catalog Error: Table with name t does not exist!
  Did you mean "pg_tables"?',1.01493189995380816981e-02,1,NULL,0,0);
INSERT INTO "steps" VALUES(5,'20270102-130810-ac0a04','add','sql','each[0]/add','Failed','null','pipelines/job.yml:9: Catalog Error: Table with name t does not exist!
  Did you mean "pg_tables"?',7.87669599958462640643e-03,1,NULL,0,0);
INSERT INTO "steps" VALUES(6,'20270102-130810-ac0a04','add','sql','each[1]/add','Failed','null','pipelines/job.yml:9: Catalog Error: Table with name t does not exist!
  Did you mean "pg_tables"?',7.91294000009656883776e-04,1,NULL,0,0);
INSERT INTO "steps" VALUES(7,'20270102-130811-685707','pause','wait','pause','Running','null',NULL,0.0,0,NULL,0,0);
CREATE INDEX runs_by_chain ON runs (first_id);
COMMIT;
