"""The base of every settings type, and the field types they share."""

import datetime as dt
import re
from collections.abc import Callable, Iterator, Mapping
from decimal import Decimal
from functools import cache
from typing import Annotated, Any, ClassVar, Self, get_args

from pydantic import BaseModel, BeforeValidator, ConfigDict, ValidationError, ValidationInfo, model_validator
from pydantic.fields import FieldInfo

from sqlpipe.spec.errors import Place, Refused, SqlpipeError, unknown, unsupported
from sqlpipe.spec.tables import Table

_SECONDS = {"ms": 0.001, "millisecond": 0.001, "s": 1, "sec": 1, "second": 1, "m": 60, "min": 60, "minute": 60}
_SECONDS |= {"h": 3600, "hour": 3600, "d": 86400, "day": 86400, "w": 604800, "week": 604800}
_LENIENT = object()
_SPAN = r"(\d+(?:\.\d+)?) *([a-z]*) *"


def as_text(value: Any) -> Any:
    """A scalar as a person would have typed it. Anything else is left for validation to refuse."""
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, dt.date | dt.time):
        return value.isoformat()
    return str(value) if isinstance(value, int | float | Decimal | Table) else value


def _as_names(value: Any) -> Any:
    """A comma inside brackets belongs to an expression."""
    if not isinstance(value, str):
        return value
    names: list[str] = []
    for piece in value.split(","):
        is_open = names and names[-1].count("(") > names[-1].count(")")
        names.append(f"{names.pop()},{piece}" if is_open else piece)
    return [name.strip() for name in names if name.strip()]


def _as_list(value: Any) -> Any:
    return [value] if isinstance(value, str) else value


def as_seconds(value: Any) -> float:
    if isinstance(value, dt.timedelta):
        return value.total_seconds()
    if not isinstance(value, str | int | float | Decimal):
        raise ValueError("expected a length of time")
    text = str(value).strip().lower()
    if clock := re.fullmatch(r"(?:(\d+)[.:])?(\d+):(\d\d):(\d\d(?:\.\d+)?)", text):
        return sum(float(count or 0) * unit for count, unit in zip(clock.groups(), (86400, 3600, 60, 1), strict=True))
    spans = re.findall(_SPAN, text)
    units = [_SECONDS.get(unit or "s") or _SECONDS.get(unit.removesuffix("s"), 0) for _, unit in spans]
    if not spans or re.sub(_SPAN, "", text) or not all(units):
        raise ValueError(f"'{value}' is not a length of time; write seconds, or text such as '10 minutes'")
    return sum(float(count) * unit for (count, _), unit in zip(spans, units, strict=True))


Keys = tuple[str, ...]
Text = Annotated[str, BeforeValidator(as_text)]
Texts = Annotated[tuple[Text, ...], BeforeValidator(_as_list)]
Names = Annotated[tuple[Text, ...], BeforeValidator(_as_names)]
Seconds = Annotated[float, BeforeValidator(as_seconds)]


class Spec(BaseModel):
    """Frozen settings. An unknown key is an error; a null or empty one is unset."""

    model_config = ConfigDict(frozen=True, extra="forbid", defer_build=True, arbitrary_types_allowed=True)

    unsupported_keys: ClassVar[Keys] = ()
    """Keys of the public interface, or of dbt, that are refused by name."""
    inert_keys: ClassVar[Keys] = ()
    """Keys of dbt that change no result, and so are accepted."""
    synonyms: ClassVar[Mapping[str, str]] = {}
    """Other spellings of its keys."""

    @model_validator(mode="before")
    @classmethod
    def _drop_unset(cls, data: Any, info: ValidationInfo) -> Any:
        if not isinstance(data, Mapping):
            return data
        known = fields_by_key(cls)
        if cls.synonyms:
            # Beside its usual spelling, a synonym stays as it is, and is refused.
            usual = {key: name for key, name in cls.synonyms.items() if name not in data}
            data = {usual.get(key, key): value for key, value in data.items()}
        return {
            key: value
            for key, value in data.items()
            if key not in cls.inert_keys
            and not (info.context is _LENIENT and key not in known and key not in cls.unsupported_keys)
            and not ((value is None or value == "") and (key in known or key in cls.unsupported_keys))
        }

    @classmethod
    def parse(cls, data: Any, place: Place | None = None, *, lenient: bool = False) -> Self:
        """With `lenient`, a key that nobody knows is passed over, as dbt does in its files."""
        try:
            return cls.model_validate(data, context=_LENIENT if lenient else None)
        except ValidationError as error:
            raise Refused(*cls.explain(error, place)) from None

    @classmethod
    def explain(
        cls, error: ValidationError, place: Place | None, undecided: Callable[[Any], bool] = lambda _: False
    ) -> Iterator[SqlpipeError]:
        """Each failure in a user's words, except those of values that are `undecided` as yet."""
        for failure in error.errors():
            spot, owner, key = place, cls, ""
            for step in failure["loc"]:
                spot = spot and spot / step
                if isinstance(step, str):
                    owner = _nested_spec(owner, key) or owner
                    key = step
            if failure["type"] == "extra_forbidden":
                is_known = key in owner.unsupported_keys
                yield unsupported(f"'{key}'", spot) if is_known else unknown("key", key, fields_by_key(owner), spot)
            elif failure["type"] == "missing":
                yield SqlpipeError(f"'{key}' is required", spot, f"Add '{key}:' here.")
            elif not undecided(failure["input"]):
                reason = _reason(failure["type"], failure["msg"])
                yield SqlpipeError(f"'{key}': {reason}" if key else reason, spot)


@cache
def fields_by_key(spec: type[Spec]) -> dict[str, FieldInfo]:
    return {field.alias or name: field for name, field in spec.model_fields.items()}


def _nested_spec(owner: type[Spec], key: str) -> type[Spec] | None:
    field = fields_by_key(owner).get(key)
    waiting = [field.annotation] if field else []
    for annotation in waiting:
        if isinstance(annotation, type) and issubclass(annotation, Spec):
            return annotation
        waiting.extend(get_args(annotation))
    return None


def _reason(kind: str, message: str) -> str:
    plain = {"model_type": "keys and values", "dict_type": "keys and values", "tuple_type": "a list"}
    if kind in plain:
        return f"expected {plain[kind]}"
    return (
        message.removeprefix("Value error, ").replace("Input should be", "expected").replace("a valid string", "text")
    )
