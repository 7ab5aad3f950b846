"""Things in a pipeline that ADF accepts, and that surprise those who run it there."""

from collections.abc import Iterator

from sqlpipe.spec.pipelines import Block, Pipeline
from sqlpipe.spec.runs import Status


def traps_of(pipeline: Pipeline) -> Iterator[str]:
    for block in (pipeline.activities, *(block for activity in pipeline.walk() for block in activity.blocks)):
        yield from _hidden_failures(block)
    for activity in pipeline.walk():
        settings = activity.settings.tree
        if activity.kind == "for_each" and settings.get("parallel", 1) != 1:
            for inner in (inner for block in activity.blocks for inner in block.walk() if inner.kind == "set"):
                yield f"'{inner.name}' sets a variable that the iterations of the parallel '{activity.name}' share"
        if activity.kind == "lookup" and settings.get("first_row_only") is False:
            yield f"on ADF, the Lookup '{activity.name}' stops at 5,000 rows without a word"
        if activity.kind == "pipeline" and settings.get("wait") is False:
            yield f"'{activity.name}' does not wait, so a failure of its pipeline does not fail this one"


def _hidden_failures(block: Block) -> Iterator[str]:
    """An activity whose every follower runs when it fails is never judged itself."""
    for activity in block.activities:
        followers = [(other, other.needs[activity.name]) for other in block.activities if activity.name in other.needs]
        if followers and all(
            allowed and Status.FAILED in allowed and other.kind != "fail" for other, allowed in followers
        ):
            yield f"a failure of '{activity.name}' is hidden: the run succeeds if '{followers[0][0].name}' does"
