"""The table of functions."""

from sqlpipe.adf.dataflow.expressions.functions import (
    aggregates,
    arithmetic,
    collections,
    columns,
    conversions,
    encodings,
    hashes,
    logic,
    numbers,
    patterns,
    texts,
    times,
)

_MODULES = (
    aggregates,
    arithmetic,
    collections,
    columns,
    conversions,
    encodings,
    hashes,
    logic,
    numbers,
    patterns,
    texts,
    times,
)
ALL = tuple(function for module in _MODULES for function in module.FUNCTIONS)
