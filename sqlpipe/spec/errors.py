"""Errors, chosen by what the caller can do next, and the places they point to."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field

KeyPath = tuple[str | int, ...]


@dataclass(frozen=True)
class Place:
    """A spot in a project file. `place / "key"` is the spot of that key inside it."""

    file: str
    path: KeyPath = ()
    lines: Mapping[KeyPath, int] = field(default_factory=dict, compare=False, repr=False)

    @classmethod
    def at(cls, file: str, line: int) -> "Place":
        return cls(file, (), {(): line})

    def __truediv__(self, key: str | int) -> "Place":
        return Place(self.file, (*self.path, key), self.lines)

    @property
    def line(self) -> int | None:
        known = (self.lines.get(self.path[:size]) for size in range(len(self.path), -1, -1))
        return next((line for line in known if line), None)

    def within_text(self, line: int) -> "Place":
        """The spot of a line of the text that stands here. A YAML block starts below its key."""
        return Place.at(self.file, ((self / "|").line or 1) + line - 1)

    def __str__(self) -> str:
        return f"{self.file}:{self.line}" if self.line else self.file


class SqlpipeError(Exception):
    """Something a user can act on: why it happened, where, and what to do."""

    def __init__(self, message: str, place: Place | None = None, hint: str = "") -> None:
        super().__init__(message)
        self.message = message
        self.place = place
        self.hint = hint
        self.excerpt = ""

    def masked(self, mask: Callable[[str], str]) -> "SqlpipeError":
        """A copy with no secret in it, and no cause that might hold one."""
        return SqlpipeError(mask(self.message), self.place, mask("\n  ".join(filter(None, (self.excerpt, self.hint)))))

    def __str__(self) -> str:
        headline = f"{self.place}: {self.message}" if self.place else self.message
        return "\n  ".join(filter(None, (headline, self.excerpt, self.hint)))


class Refused(SqlpipeError):
    """Problems that were found before anything ran."""

    def __init__(self, *problems: SqlpipeError) -> None:
        each = (one for problem in problems for one in getattr(problem, "problems", [problem]))
        self.problems: list[SqlpipeError] = list({str(one): one for one in each}.values())
        super().__init__("\n".join(map(str, self.problems)))

    def masked(self, mask: Callable[[str], str]) -> "Refused":
        return Refused(*(problem.masked(mask) for problem in self.problems))


class SqlError(SqlpipeError):
    """An engine rejected `sql`, at the character `position` if it said so."""

    def __init__(self, message: str, sql: str = "", position: int | None = None) -> None:
        super().__init__(message)
        self.sql = sql
        self.position = position


class NotConnected(SqlpipeError):
    """A template asked the target something, and is being rendered with no session there."""


class BadRow(SqlError):
    """A line of delimited text does not fit the others."""


class Conflict(SqlError):
    """The engine gave up on a transaction because of another that ran beside it."""


class Unsupported(SqlpipeError):
    """Something that is well formed, and that sqlpipe does not do."""


class Lasting(SqlpipeError):
    """Another attempt would fail alike until the user acts, so none is made."""


class Cancelled(SqlpipeError):
    """Work was stopped from outside."""


class Problems(list[SqlpipeError]):
    """Gathers errors, so that a user hears of all of them at once."""

    def add(self, message: str, place: Place | None = None, hint: str = "") -> None:
        self.append(SqlpipeError(message, place, hint))

    @contextmanager
    def gather(self, place: Place | None = None) -> Iterator[None]:
        try:
            yield
        except SqlpipeError as error:
            for problem in Refused(error).problems:
                problem.place = problem.place or place
                self.append(problem)

    def refuse(self) -> None:
        if self:
            raise Refused(*self)


@contextmanager
def refusing() -> Iterator[None]:
    """Around work that changes nothing, so that any error in it is a refusal."""
    try:
        yield
    except Refused:
        raise
    except SqlpipeError as error:
        raise Refused(error) from error


def explained(error: BaseException) -> SqlpipeError:
    """Any exception, as an error for a user."""
    if isinstance(error, SqlpipeError):
        return error
    if isinstance(error, OSError) and error.strerror:
        return SqlpipeError(f"{error.filename}: {error.strerror}" if error.filename else error.strerror)
    return SqlpipeError(f"{type(error).__name__}: {error}", hint="Run it again with --debug to see where.")


def trace(error: BaseException) -> str:
    """The traceback, for --debug. A driver's own message is left out, since it may quote part of a secret."""
    import traceback

    cause = f"{trace(error.__cause__)}\n" if error.__cause__ else ""
    frames = "".join(traceback.format_tb(error.__traceback__))
    return f"{cause}Traceback (most recent call last):\n{frames}{type(error).__name__}"


def nearest(name: object, known: Iterable[object]) -> str:
    """A hint that names the closest valid choice, or else lists the choices."""
    import difflib

    choices = {str(choice).lower(): str(choice) for choice in known}
    if close := difflib.get_close_matches(str(name).lower(), choices, n=1):
        return f"Did you mean '{choices[close[0]]}'?"
    shown = sorted(choices.values())
    if not shown:
        return "None is defined."
    return f"Choose from: {', '.join(shown[:24])}{', ...' if len(shown) > 24 else '.'}"


def unknown(what: str, name: object, known: Iterable[object], place: Place | None = None) -> SqlpipeError:
    return SqlpipeError(f"unknown {what} '{name}'", place, nearest(name, known))


def unsupported(what: str, place: Place | None = None, hint: str = "") -> SqlpipeError:
    return Unsupported(f"{what} is not supported by this version of sqlpipe", place, hint)
