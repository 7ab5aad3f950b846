"""Control flow."""

from typing import Any, Literal

from sqlpipe.adf.expressions import to_text
from sqlpipe.adf.scope import guid
from sqlpipe.adf.translate.activities import RETURN_VALUE
from sqlpipe.runner.activities import Action, basics, containers
from sqlpipe.runner.context import Context
from sqlpipe.runner.steps import Skip
from sqlpipe.spec.base import Text
from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.runs import Status
from sqlpipe.sql.values import is_list


class ForEach(containers.ForEach):
    outputs, shares_variables = None, True


class Until(containers.Until):
    outputs, outlasts_failure = None, True


class Filter(basics.Filter):
    outputs = None

    def run(self, context: Context) -> dict[str, Any]:
        found = super().run(context)
        return {
            "ItemsCount": len(self.items.value(context.scope)),
            "FilteredItemsCount": found["count"],
            "Value": found["rows"],
        }


def _type_of(value: Any) -> str:
    kinds = ((bool, "Boolean"), (int, "Integer"), (float, "Float"), (dict, "Object"))
    return "Array" if is_list(value) else next((name for kind, name in kinds if isinstance(value, kind)), "String")


class Set(basics.Set):
    def run(self, context: Context) -> dict[str, Any]:
        output: dict[str, Any] = {}
        for given, value in self.values.items():
            others = () if given in context.variables else context.variables
            name = next((each for each in others if each.lower() == given.lower()), given)
            output = {"name": name, "value": self._checked(name, value, context)}
            self.restore(context, output)
        return output

    def _checked(self, name: str, value: Any, context: Context) -> Any:
        if name == RETURN_VALUE or name not in context.variables:
            return value
        wanted = _type_of(context.variables[name])
        if wanted == "String" and (value is None or _type_of(value) == "String"):
            return "" if value is None else to_text(value)
        if _type_of(value) != wanted:
            hint = "ADF refuses this too. Convert the value, as with string() or int()."
            raise SqlpipeError(
                f"the variable '{name}' is of type {wanted}, and cannot take a value of type {_type_of(value)}",
                hint=hint,
            )
        return value

    @staticmethod
    def restore(context: Context, output: dict[str, Any]) -> None:
        context.variables.set(output["name"], output["value"])


class Append(Set):
    def _checked(self, name: str, value: Any, context: Context) -> Any:
        return value

    @staticmethod
    def restore(context: Context, output: dict[str, Any]) -> None:
        context.variables.append(output["name"], output["value"])


class Fail(Action):
    """Fails, with a message and a code."""

    shorthand, outputs = "message", None

    message: Any = ""
    """The error."""
    code: Any = ""
    """ADF's `errorCode`."""

    def run(self, context: Context) -> None:
        code = self.code if isinstance(self.code, str) and self.code.strip() else "ErrorCodeNotString"
        context.result.output = {"errorCode": code, "message": to_text(self.message)}
        raise SqlpipeError(f"{to_text(self.message)} (error code {code})")


class Pipeline(containers.Pipeline):
    def arguments(self, given: dict[str, Any], declared: list[str]) -> dict[str, Any]:
        """Names ignore case, and ADF passes over one that the child no longer has."""
        by_name = {name.lower(): name for name in declared}
        return {by_name[name.lower()]: value for name, value in given.items() if name.lower() in by_name}

    def run(self, context: Context) -> dict[str, Any]:
        output = super().run(context)
        run_id = guid(context.run.first_id, context.path) if self.wait else guid(output["run_id"], "")
        returned = {RETURN_VALUE: output.get(RETURN_VALUE, {})} if self.wait else {}
        return {"pipelineName": self.name, "pipelineRunId": run_id, **returned}


class Inactive(Action):
    """An activity that is neither checked nor run."""

    shorthand, outputs = "counts_as", None

    type: Text = ""
    """ADF's name for its type."""
    counts_as: Literal["succeeded", "failed", "skipped"] = "succeeded"
    """How it ends, for the activities that depend on it."""

    def run(self, context: Context) -> None:
        raise Skip(Status.INACTIVE, counts_as=Status(self.counts_as.title()))
