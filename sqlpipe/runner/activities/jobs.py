"""What the activities that run one of several kinds of job have in common."""

from collections.abc import Mapping
from typing import Any, ClassVar, Self

from pydantic import model_validator

from sqlpipe.runner.activities import Action
from sqlpipe.spec.errors import Problems


class Job(Action):
    takes: ClassVar[Mapping[str, tuple[str, ...]]]
    """Each key that says what to run, with the keys that may stand beside it."""

    @classmethod
    def problems(cls, tree: Mapping[str, Any]) -> Problems:
        problems, given = Problems(), [key for key, value in tree.items() if value is not None]
        if len(kinds := [key for key in given if key in cls.takes]) > 1:
            problems.add(f"give '{kinds[0]}' or '{kinds[1]}', not both")
        elif kinds:
            own, known = cls.takes[kinds[0]], {key for keys in cls.takes.values() for key in keys}
            for key in (key for key in given if key in known and key not in own):
                problems.add(f"'{key}' does not go with '{kinds[0]}'", hint=f"These do: {', '.join(own)}.")
        return problems

    @model_validator(mode="after")
    def _check(self) -> Self:
        fields = type(self).model_fields.items()
        if not any(getattr(self, name) for name, field in fields if (field.alias or name) in self.takes):
            raise ValueError(f"give one of {', '.join(self.takes)}")
        return self
