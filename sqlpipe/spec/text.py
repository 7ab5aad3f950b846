"""How delimited text is laid out, and how values are spelled in text. What is not stated is detected."""

from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, NonNegativeInt, model_validator

from sqlpipe.spec.base import Spec, Text, Texts

_WORDS = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "pipe": "|", "space": " ", "none": ""}


def _mark(text: str, longest: int = 1) -> str:
    mark = _WORDS.get(text.lower(), text)
    if len(mark.encode()) > longest or {*mark} & {*"\r\n\0"} or any(map(str.isalnum, mark)):
        raise ValueError(f"{text!r} cannot be this mark; write the character, or a word such as tab, space or none")
    return mark


def _pattern(text: str) -> str:
    if "%" not in text:
        raise ValueError(f"'{text}' is not a strptime pattern, such as %d/%m/%Y")
    return text


def _newline(value: Any) -> Any:
    return {"\n": "lf", "\r\n": "crlf", "\r": "cr"}.get(value, value.lower()) if isinstance(value, str) else value


Mark = Annotated[Text, AfterValidator(_mark)]
LongMark = Annotated[Text, AfterValidator(lambda text: _mark(text, 4))]
Pattern = Annotated[Text, AfterValidator(_pattern)]


class ValueOptions(Spec):
    decimal: Literal[".", ","] | None = None
    thousands: LongMark | None = None
    date_format: Pattern | None = None
    timestamp_format: Pattern | None = None

    @model_validator(mode="after")
    def _check_marks(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("'decimal' and 'thousands' must differ")
        return self


class TextOptions(ValueOptions):
    delimiter: LongMark | None = None
    quote: Mark = '"'
    escape: Mark | None = None
    quote_all: bool | None = None
    """Every cell is in quotes, so that "" is how NULL is written."""
    newline: Annotated[Literal["lf", "crlf", "cr"] | None, BeforeValidator(_newline)] = None
    """The line ending to write. Any is read."""
    header: bool | None = None
    skip: NonNegativeInt | None = None
    """How many lines stand above the header."""
    footer: NonNegativeInt | None = None
    """How many rows at the end are not data."""
    null_values: Texts = ()
    keep_empty_rows: bool = False
    """A row that is only delimiters is a row of NULLs, and is not passed over."""
    trim: bool | None = None
    infer: bool = True
    """If not, a column that is not declared is text."""
    untidy: bool = False
    """Read a tidied copy, without first looking for a need."""

    @model_validator(mode="after")
    def _check_quoting(self) -> Self:
        if self.delimiter == "" or any(mark and mark in (self.delimiter or "") for mark in (self.quote, self.escape)):
            raise ValueError("'delimiter' must be a mark of its own, unlike 'quote' and 'escape'")
        return self
