"""The tables of the state, as the statements that make each version from the one before. Times are ISO text in UTC."""

_RUNS = """
CREATE TABLE runs (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL UNIQUE, pipeline TEXT, command TEXT NOT NULL,
    target TEXT NOT NULL, started_at TEXT NOT NULL, arguments TEXT NOT NULL, vars TEXT NOT NULL,
    status TEXT NOT NULL,
    duration REAL NOT NULL, variables TEXT NOT NULL, error TEXT, retry_of TEXT, first_id TEXT NOT NULL, now TEXT);
CREATE INDEX runs_by_chain ON runs (first_id);
CREATE TABLE steps (
    number INTEGER PRIMARY KEY, run_id TEXT NOT NULL, name TEXT NOT NULL, kind TEXT NOT NULL, path TEXT NOT NULL,
    status TEXT NOT NULL, output TEXT NOT NULL, error TEXT, duration REAL NOT NULL, attempts INTEGER NOT NULL,
    rows INTEGER, reused INTEGER NOT NULL, withheld INTEGER NOT NULL, UNIQUE (run_id, path));
CREATE TABLE decisions (
    first_id TEXT NOT NULL, path TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (first_id, path)) WITHOUT ROWID;
"""

_TRIGGERS = r"""
UPDATE runs SET started_at = replace(replace(started_at, '{"\u0000type":["datetime","', ''), '"]}', '');
-- What a trigger said, and three parts of it to search by. The subject is a window or a file.
ALTER TABLE runs ADD COLUMN firing TEXT NOT NULL DEFAULT 'null';
ALTER TABLE runs ADD COLUMN trigger_id INTEGER;
ALTER TABLE runs ADD COLUMN trigger_name TEXT;
ALTER TABLE runs ADD COLUMN subject TEXT NOT NULL DEFAULT '';
-- The lock of the process that answers for the run, until its end has been reported.
ALTER TABLE runs ADD COLUMN holder TEXT NOT NULL DEFAULT '';
ALTER TABLE runs ADD COLUMN is_cancelling INTEGER NOT NULL DEFAULT 0;
UPDATE runs SET holder = 'run-' || run_id WHERE status IN ('Queued', 'Running');
CREATE INDEX runs_by_status ON runs (status, number);
CREATE INDEX runs_by_pipeline ON runs (pipeline, number);
CREATE INDEX runs_by_outcome ON runs (pipeline, status, number);
CREATE INDEX runs_by_start ON runs (started_at);
CREATE INDEX runs_by_trigger ON runs (trigger_name, number) WHERE trigger_name IS NOT NULL;
CREATE INDEX runs_by_subject ON runs (trigger_id, subject) WHERE trigger_id IS NOT NULL;
CREATE INDEX runs_by_holder ON runs (holder) WHERE holder <> '';

ALTER TABLE steps ADD COLUMN started_at TEXT;
ALTER TABLE steps ADD COLUMN inputs TEXT NOT NULL DEFAULT 'null';
ALTER TABLE steps ADD COLUMN sql TEXT NOT NULL DEFAULT '[]';

CREATE TABLE ticks (target TEXT PRIMARY KEY, ticked_at TEXT NOT NULL, is_marked INTEGER NOT NULL);
-- One row for each pipeline of a trigger. It counts from `since`, and has dealt with all up to `through`.
CREATE TABLE triggers (
    number INTEGER PRIMARY KEY, target TEXT NOT NULL, pipeline TEXT NOT NULL, kind TEXT NOT NULL, name TEXT NOT NULL,
    fingerprint TEXT NOT NULL, since TEXT, through TEXT, gone_at TEXT);
-- A window that has come due. With no `first_id`, it waits for the windows that it depends on.
CREATE TABLE windows (
    trigger_id INTEGER NOT NULL, ends_at TEXT NOT NULL, starts_at TEXT NOT NULL, noticed_at TEXT NOT NULL,
    first_id TEXT, attempts INTEGER NOT NULL, has_succeeded INTEGER NOT NULL,
    PRIMARY KEY (trigger_id, ends_at)) WITHOUT ROWID;
CREATE INDEX open_windows ON windows (has_succeeded, trigger_id, ends_at) WHERE has_succeeded = 0;
-- The version of each file as it was last seen, by the tick's clock and the real one, and as it last fired.
CREATE TABLE files (
    trigger_id INTEGER NOT NULL, path TEXT NOT NULL, seen TEXT NOT NULL, seen_at TEXT NOT NULL,
    really_seen_at TEXT NOT NULL, fired TEXT, is_gone INTEGER NOT NULL, PRIMARY KEY (trigger_id, path)) WITHOUT ROWID;
CREATE INDEX present_files ON files (is_gone, trigger_id) WHERE is_gone = 0;

-- The outbox. `channel` says where `message` goes, and `error` why the last attempt failed.
CREATE TABLE alerts (
    number INTEGER PRIMARY KEY, target TEXT NOT NULL, created_at TEXT NOT NULL, channel TEXT NOT NULL,
    message TEXT NOT NULL, attempts INTEGER NOT NULL DEFAULT 0, attempted_at TEXT, error TEXT, delivered_at TEXT);
CREATE INDEX undelivered_alerts ON alerts (target, number) WHERE delivered_at IS NULL;
-- What was last alerted about each thing, so that it is said once.
CREATE TABLE alerted (
    target TEXT NOT NULL, key TEXT NOT NULL, value TEXT NOT NULL, PRIMARY KEY (target, key)) WITHOUT ROWID;
"""

MIGRATIONS = (_RUNS, _TRIGGERS)
