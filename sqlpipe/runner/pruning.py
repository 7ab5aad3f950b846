"""Forgets old runs. What triggers remember is in tables of its own, and stays."""

import datetime as dt
import shutil

from sqlpipe.runner.history import History

_BATCH = 500
_OLD = """
SELECT run_id, first_id FROM runs WHERE started_at < ? AND target = ?
AND NOT EXISTS (
    SELECT 1 FROM runs AS kin WHERE kin.first_id = runs.first_id AND (kin.started_at >= ? OR kin.holder <> ''))
AND first_id NOT IN (SELECT first_id FROM windows WHERE has_succeeded = 0 AND first_id IS NOT NULL)
AND (pipeline IS NULL OR status <> 'Succeeded' OR EXISTS (
    SELECT 1 FROM runs AS later WHERE later.pipeline = runs.pipeline AND later.status = 'Succeeded'
    AND later.number > runs.number AND later.target = runs.target))
ORDER BY started_at LIMIT ?
"""


def prune(history: History, target: str, seconds: float) -> None:
    """Drops the runs that are older, with their spools.

    Kept are each pipeline's last success, the runs of a window that has yet to succeed, and those that a newer retry
    builds on. Age is by the real clock, so that `--now` can cost no history.
    """
    now, store = dt.datetime.now(dt.UTC), history.store
    before = now - dt.timedelta(seconds=min(seconds, now.timestamp()))
    while old := store.execute(_OLD, before, target, before, _BATCH):
        runs, chains = zip(*old, strict=True)
        for run_id in runs:
            shutil.rmtree(history.folder / "runs" / run_id, ignore_errors=True)
        among = f"IN ({', '.join('?' * len(runs))})"
        with store.transaction():
            store.execute(f"DELETE FROM steps WHERE run_id {among}", *runs)
            store.execute(f"DELETE FROM runs WHERE run_id {among}", *runs)
            # A run's failure handlers decide under its own id.
            store.execute(f"DELETE FROM decisions WHERE first_id {among} OR first_id {among}", *chains, *runs)
            store.execute("DELETE FROM alerts WHERE target = ? AND delivered_at < ?", target, before)
