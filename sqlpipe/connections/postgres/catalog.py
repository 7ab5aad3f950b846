"""Questions to the system catalogues."""

import hashlib

from sqlpipe.spec.tables import Columns, Table
from sqlpipe.sql.values import string


def oid(table: Table) -> str:
    return f"to_regclass({string(str(table))})"


def kind(table: Table) -> str:
    return f"SELECT relkind::text FROM pg_class WHERE oid = {oid(table)} AND relkind IN ('r', 'p', 'f', 'v', 'm')"


def defaults(table: Table) -> str:
    """One row if the table or view exists: its columns that fill themselves."""
    filled = "SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND (atthasdef OR attidentity <> '')"
    return f"SELECT ARRAY({filled}) FROM pg_class c WHERE oid = {oid(table)} AND relkind IN ('r', 'p', 'f', 'v', 'm')"


def tables(schema: str | None) -> str:
    """A partition's rows are its parent's, so it is not listed."""
    exact = f"SELECT oid FROM pg_namespace WHERE nspname = {string(schema or '')}"
    folded = f"SELECT oid FROM pg_namespace WHERE nspname = {string((schema or '').lower())}"
    where = (
        f"n.oid = coalesce(({exact}), ({folded}))"
        if schema
        else "nspname !~ '^pg_|^information_schema$' AND has_schema_privilege(n.oid, 'USAGE') "
        "AND has_table_privilege(c.oid, 'SELECT')"
    )
    return (
        "SELECT relname, nspname FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace "
        f"WHERE relkind IN ('r', 'p') AND NOT relispartition AND {where} ORDER BY 2, 1"
    )


def primary_key(table: Table) -> str:
    return (
        "SELECT attname FROM pg_constraint, unnest(conkey) WITH ORDINALITY AS key(number, place), pg_attribute "
        f"WHERE conrelid = {oid(table)} AND contype = 'p' AND attrelid = conrelid AND attnum = number ORDER BY place"
    )


def has_dependents(table: Table) -> str:
    return f"""
        SELECT relacl IS NOT NULL OR reloptions IS NOT NULL OR relrowsecurity OR relispartition OR relkind <> 'r'
            OR relpersistence <> 'p' OR relreplident <> 'd' OR reltablespace <> 0
            OR pg_get_userbyid(relowner) <> current_user
            OR EXISTS (SELECT FROM pg_depend WHERE refclassid = c.tableoid AND refobjid = c.oid AND deptype <> 'i')
            OR EXISTS (SELECT FROM pg_inherits WHERE inhrelid = c.oid)
            OR EXISTS (SELECT FROM pg_description WHERE objoid = c.oid AND classoid = c.tableoid)
            OR EXISTS (
                SELECT FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND (attnotnull OR attacl IS NOT NULL))
        FROM pg_class c WHERE oid = {oid(table)}"""


def can_merge(table: Table, key: Columns) -> str:
    """Not under another unique index: an insert might come before the update that frees its value."""
    names = ", ".join(string(column.name) for column in key)
    numbers = f"ARRAY(SELECT attnum FROM pg_attribute WHERE attrelid = c.oid AND attname IN ({names}))"
    return f"""
        SELECT relkind = 'r' AND NOT (relhasrules OR relrowsecurity) AND NOT EXISTS (
            SELECT FROM pg_index
            WHERE indrelid = c.oid AND (indisunique OR indisexclusion) AND NOT CAST(indkey AS int2[]) <@ {numbers})
        FROM pg_class c WHERE oid = {oid(table)}"""


def referrers(table: Table) -> str:
    return (
        "SELECT conrelid::regclass::text FROM pg_constraint "
        f"WHERE contype = 'f' AND confrelid = {oid(table)} AND conrelid <> confrelid"
    )


def unmovable(table: Table, columns: Columns) -> str:
    """Whether dropping these columns would lose more than views, indexes, grants and comments."""
    return f"""
        SELECT bool_or(relkind <> 'r' OR relhassubclass OR attinhcount > 0 OR attnotnull OR EXISTS (
            SELECT FROM pg_depend WHERE (refclassid, refobjid, refobjsubid) = (c.tableoid, c.oid, attnum)
                AND classid <> 'pg_rewrite'::regclass AND objid NOT IN (SELECT indexrelid FROM pg_index)))
        FROM pg_class c JOIN pg_attribute ON attrelid = c.oid
        WHERE c.oid = {oid(table)} AND attname IN ({", ".join(string(column.name) for column in columns)})"""


def lock_key(name: object) -> int:
    return int.from_bytes(hashlib.blake2b(f"sqlpipe {name}".encode(), digest_size=8).digest()) >> 1


def lock_holder(key: int) -> str:
    return (
        "SELECT pid, application_name, usename FROM pg_locks JOIN pg_stat_activity USING (pid) "
        f"WHERE locktype = 'advisory' AND granted AND (classid::bigint << 32 | objid::bigint) = {key} "
        "AND datname = current_database()"
    )


# A transaction that has drawn from a sequence, and written nothing yet, has no id, but it has locked the sequence.
IS_QUIET = """
    SELECT NOT pg_is_in_recovery() AND NOT EXISTS (
        SELECT FROM pg_locks
        WHERE database = (SELECT oid FROM pg_database WHERE datname = current_database())
            AND locktype = 'relation' AND pid IS DISTINCT FROM pg_backend_pid()
            AND mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock', 'SIReadLock'))"""
