"""The types of text columns that a script does not declare, for `inferDriftedColumnTypes`."""

from dataclasses import dataclass, replace

from sqlpipe.adf.dataflow import types
from sqlpipe.adf.dataflow.building import Building
from sqlpipe.adf.dataflow.expressions import cast
from sqlpipe.adf.dataflow.ground import Ground
from sqlpipe.adf.dataflow.scope import Field, Value
from sqlpipe.adf.dataflow.types import Type
from sqlpipe.sql.types import MAX_DIGITS
from sqlpipe.sql.values import string

_WHOLE, _FRACTION = r"[-+]?\d+", r"[-+]?(\d+\.?\d*|\.\d+)"
_DAY = r"\d{4}-\d\d-\d\d"
_DECIMAL = types.decimal(MAX_DIGITS, 18)


@dataclass(frozen=True)
class Guesses:
    is_wanted: bool
    whole: str
    fraction: str
    formats: dict[str, list[str]]
    """Of dates and timestamps. They also serve a declared column that states none."""
    truths: list[str]
    """The words for true and false."""

    @classmethod
    def of(cls, step: Building) -> "Guesses":
        return cls(
            step.option("inferDriftedColumnTypes", False),
            step.choice("preferredIntegralType", "integer", "short", "long"),
            step.choice("preferredFractionalType", "double", "float", "decimal"),
            {name: step.option(f"{name}Formats", []) for name in ("date", "timestamp")},
            step.option("booleanFormat", []),
        )

    def read(self, value: Value, kind: Type) -> Value:
        """As a type that it was declared or guessed to have."""
        if kind == types.BOOLEAN and value.type == types.STRING and self.truths:
            cases = (
                f"WHEN {string(word.lower())} THEN {truth}"
                for word, truth in zip(self.truths, ("TRUE", "FALSE"), strict=False)
            )
            return Value(f"CASE lower(trim({value.sql})) {' '.join(cases)} END", kind)
        if kind.format or value.type != types.STRING or not self.formats.get(kind.name):
            return value if kind == types.ANY else cast(value, kind)
        tries = (cast(value, replace(kind, format=(each,))).sql for each in self.formats[kind.name])
        return Value(f"coalesce({', '.join(tries)})", kind)

    def typed(self, fields: list[Field], relation: str, ground: Ground) -> list[Field]:
        """Each with the first type that holds every one of its values. One pass over the rows decides them all."""
        texts = [each for each in fields if each.type == types.STRING and self.is_wanted]
        tests = [(each, kind, test) for each in texts for kind, test in self._tests(each)]
        select = ", ".join(f"bool_and({test}) FILTER (WHERE {each.sql} IS NOT NULL)" for each, _, test in tests)
        verdicts = (ground.look(f"SELECT {select} FROM {relation}") or [()])[0] if tests else ()
        found = {each: kind for (each, kind, _), fits in reversed(list(zip(tests, verdicts, strict=False))) if fits}
        values = (self.read(each.value, found[each]) if each in found else each.value for each in fields)
        return [each._replace(type=value.type, sql=value.sql) for each, value in zip(fields, values, strict=True)]

    def _tests(self, field: Field) -> list[tuple[Type, str]]:
        def looks(pattern: str) -> str:
            return f"regexp_full_match(trim({field.sql}), '{pattern}')"

        def reads(kind: Type, pattern: str = "") -> tuple[Type, str]:
            return kind, f"{looks(pattern)} AND " * bool(pattern) + f"{cast(field.value, kind).sql} IS NOT NULL"

        truths = ", ".join(string(word.lower()) for word in self.truths or ("true", "false"))
        wholes = map(Type, types.INTEGRALS[types.INTEGRALS.index(self.whole) :])
        # A longer number is an id, which a fraction's type would round.
        fraction = _DECIMAL if self.fraction == "decimal" else Type(self.fraction)
        return [
            (types.BOOLEAN, f"lower(trim({field.sql})) IN ({truths})"),
            *((kind, f"{looks(_WHOLE)} AND TRY_CAST({field.sql} AS {kind.sql}) IS NOT NULL") for kind in wholes),
            (fraction, f"{looks(_FRACTION + '([eE][-+]?[0-9]+)?')} AND NOT {looks('[-+]?[0-9]{19,}')}"),
            *(reads(Type(name, format=(each,))) for name in ("timestamp", "date") for each in self.formats[name]),
            reads(types.DATE, _DAY),
            reads(types.TIMESTAMP, _DAY + r"[ T]\d\d:\d\d.*"),
        ]
