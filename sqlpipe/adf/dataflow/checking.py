"""What can be found wrong with a flow before it runs, from the columns that its script declares."""

import datetime as dt
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from sqlpipe.adf.dataflow.flow import Flow
from sqlpipe.adf.dataflow.ground import Ground
from sqlpipe.adf.dataflow.program import option_of
from sqlpipe.adf.dataflow.texts import Script, Texts
from sqlpipe.adf.dataflow.tree import Mistake
from sqlpipe.spec.errors import Problems


def problems(settings: Mapping[str, Any]) -> Problems:
    return Problems(_problems(Texts.of(settings)) if isinstance(settings.get("script"), Script) else ())


@lru_cache(maxsize=256)
def _problems(texts: Texts) -> Problems:
    found, bound = Problems(), {name.lower() for name in texts.sources}
    with found.gather():
        program = texts.program()
        found.extend(Flow(program, Ground(), dt.datetime.now(dt.UTC)).problems())
        ends = (step for step in program.steps if step.operation in ("source", "sink"))
        for step in (step for step in ends if option_of(step, "store") != "cache"):
            with found.gather(), program.within(step):
                if program.dataset_key(step) not in bound:
                    raise Mistake(f"this {step.operation} has no dataset", f"Add '{step.name}' to 'datasets'.")
    return found
