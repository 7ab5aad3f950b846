"""ADF's pipeline expression language."""

from sqlpipe.adf.expressions.expression import AdfExpression, is_expression
from sqlpipe.adf.expressions.values import to_text

__all__ = ["AdfExpression", "is_expression", "to_text"]
