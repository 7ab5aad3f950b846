"""Wrangling data flows: Power Query M, read into the steps of a mapping data flow."""

from collections.abc import Mapping, Sequence

from sqlpipe.adf.dataflow.program import Program
from sqlpipe.spec.errors import unsupported
from sqlpipe.spec.expressions import Origin


def program(script: Origin, sinks: Mapping[str, str], datasets: Sequence[str]) -> Program:
    """`sinks` has a sink() statement by a query's name. A query named in `datasets` reads that dataset."""
    raise unsupported("Power Query", script.place)
