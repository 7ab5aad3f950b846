"""JSON, which is text on Spark."""

from sqlpipe.sql import types
from sqlpipe.sql.transpile import notations, oracle
from sqlpipe.sql.transpile.spark.casts import text, without_exponent
from sqlpipe.sql.transpile.spark.target import plain, quoted, rule
from sqlpipe.sql.transpile.target import Call, Operand
from sqlpipe.sql.transpile.tree import NULL_TYPE


def _path(call: Call, path: Operand, most: int | None = None) -> str:
    written = "$"
    for step in notations.json_steps(call, path)[:most]:
        if step < 0 if isinstance(step, int) else (not step or step == "*" or set(step) & set("'?")):
            raise call.refuse(f"with {step!r} in its path")
        written += f"[{step}]" if isinstance(step, int) else f"['{step}']"
    return quoted(written)


@rule("json_extract_string")
def extract_text(call: Call, document: Operand, path: Operand) -> str:
    """Spark gives the word for a null that is not in an object, and spells a double as Java does."""
    whole, steps = text(document), notations.json_steps(call, path)
    found, arms = f"get_json_object({whole}, {_path(call, path)})", list[str]()
    if not steps:
        arms.append(f"WHEN {found} = 'null' AND instr({whole}, chr(34)) = 0 THEN NULL")
    elif isinstance(steps[-1], int):
        items = f"from_json(get_json_object({whole}, {_path(call, path, -1)}), 'ARRAY<STRING>')"
        arms.append(f"WHEN {found} = 'null' AND get({items}, {steps[-1]}) IS NULL THEN NULL")
    is_double = rf"{found} RLIKE '^-?\\d\\.\\d+E-?\\d+$' AND instr({whole}, chr(34) || {found} || chr(34)) = 0"
    fixed = (
        f"WHEN {found} RLIKE 'E({powers})$' THEN {without_exponent(found, scale)}"
        for powers, scale in (("[7-9]|1[0-9]|20", 17), ("-[4-6]", 23))
    )
    respelled = f"CASE {' '.join(fixed)} ELSE lower(replace({found}, '.0E', 'E')) END"
    return " ".join(("CASE", *arms, f"WHEN {is_double} THEN {respelled} ELSE {found} END"))


@rule("json_extract")
def extract(call: Call, document: Operand, path: Operand) -> str:
    """A variant keeps a string's quotes and a null, but would sort an object's keys."""
    found = f"variant_get(parse_json({text(document)}), {_path(call, path)})"
    whole = extract_text(call, document, path)
    return f"CASE WHEN schema_of_variant({found}) IN ('STRING', 'VOID') THEN to_json({found}) ELSE {whole} END"


@rule("json_array_length")
def array_length(call: Call, document: Operand, path: Operand | None = None) -> str:
    found = extract(call, document, path) if path else text(document)
    return plain(f"CASE WHEN {found} IS NOT NULL THEN coalesce(json_array_length({found}), 0) END", call.type)


@rule("json_keys")
def keys(call: Call, document: Operand) -> str:
    return f"CASE WHEN {document} IS NOT NULL THEN coalesce(json_object_keys({text(document)}), array()) END"


def _is_written_alike(kind: str) -> bool:
    if inner := oracle.members(kind):
        return all(map(_is_written_alike, inner.values()))
    return kind in (*types.INTEGERS, "VARCHAR", "BOOLEAN", "DATE", "UUID", NULL_TYPE)


@rule("to_json")
def to_json(call: Call, value: Operand) -> str:
    """Spark writes no lone scalar, so the value is cut out of a list."""
    if not _is_written_alike(value.type):
        raise call.refuse(f"of {value.type}")
    listed = f"to_json(array({value}), map('ignoreNullFields', 'false'))"
    return f"CASE WHEN {value} IS NOT NULL THEN substring({listed}, 2, length({listed}) - 2) END"
