"""Turns a data flow's expressions into typed DuckDB SQL, with Spark's meaning."""

from sqlpipe.adf.dataflow.expressions.casts import cast
from sqlpipe.adf.dataflow.expressions.compiler import compile_value, condition, constant
from sqlpipe.adf.dataflow.expressions.terms import Undecided, literal
from sqlpipe.adf.dataflow.expressions.widening import common_type

__all__ = ["Undecided", "cast", "common_type", "compile_value", "condition", "constant", "literal"]
