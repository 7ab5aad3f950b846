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
    """The decimal mark. By default, the values tell."""
    thousands: LongMark | None = None
    """The mark between thousands: any mark, `space` or `none`. By default, the values tell."""
    date_format: Pattern | None = None
    """A strptime pattern, such as `%d/%m/%Y`. By default, the values tell. ISO 8601 is always read too."""
    timestamp_format: Pattern | None = None
    """As `date_format`, for timestamps."""

    @model_validator(mode="after")
    def _check_marks(self) -> Self:
        if self.decimal and self.decimal == self.thousands:
            raise ValueError("'decimal' and 'thousands' must differ")
        return self


class TextOptions(ValueOptions):
    delimiter: LongMark | None = None
    """By default a comma, semicolon, tab or pipe, as the first rows or a `sep=;` line show. A comma is written, or
    a tab for `.tsv`."""
    quote: Mark = '"'
    """The mark around a cell. `none` reads quotes as text."""
    escape: Mark | None = None
    """What stands before a quote inside quotes. By default, the quote is doubled."""
    quote_all: bool | None = None
    """Every cell is in quotes, so `""` is NULL and not empty text. By default, the file tells."""
    newline: Annotated[Literal["lf", "crlf", "cr"] | None, BeforeValidator(_newline)] = None
    """The line ending to write, by default `lf`. Any is read, mixed too."""
    header: bool | None = None
    """With `false`, `columns` names the columns in order, or they are `column0`, `column1` and so on."""
    skip: NonNegativeInt | None = None
    """How many lines stand above the header. By default, a title or labelled details are passed over, with a notice."""
    footer: NonNegativeInt | Literal["auto"] | None = None
    """How many last rows to leave out. Without it a footer is an error; `0` says that a row such as `Total` is data.
    `auto` leaves out a last row only if it looks like totals or a note."""
    null_values: Texts = ()
    """Words for NULL, besides an empty cell. The first is written."""
    keep_empty_rows: bool = False
    """A row that is only delimiters is a row of NULLs, and is not passed over."""
    trim: bool | None = None
    """Drop the spaces at the ends of text. By default, only if a space follows each delimiter."""
    infer: bool = True
    """With `false`, text is not read as another type unless its column is declared."""
    untidy: bool = False
    """Read a tidied copy of the file, without first looking for a need."""

    @model_validator(mode="after")
    def _check_quoting(self) -> Self:
        if self.delimiter == "" or any(mark and mark in (self.delimiter or "") for mark in (self.quote, self.escape)):
            raise ValueError("'delimiter' must be a mark of its own, unlike 'quote' and 'escape'")
        return self
