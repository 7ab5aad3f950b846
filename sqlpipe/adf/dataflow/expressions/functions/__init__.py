"""The table of functions."""

from importlib import import_module

from sqlpipe.adf.dataflow.expressions.table import Function

_MODULES = "aggregates arithmetic collections columns conversions encodings hashes logic numbers patterns texts times"
ALL: list[Function] = [row for name in _MODULES.split() for row in import_module(f"{__name__}.{name}").FUNCTIONS]
