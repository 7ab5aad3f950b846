"""Finds how columns of text become values: a type that every value survives, and the spelling they are in.

A sample only rules spellings out, which spares DuckDB most of the work. What is left is tried on every value.
"""

from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

from sqlpipe.spec.errors import SqlpipeError
from sqlpipe.spec.tables import Column, quote
from sqlpipe.spec.text import ValueOptions
from sqlpipe.sql import casts, spellings, types
from sqlpipe.sql.spellings import NUMBER, PLAIN, Spelling

Fetch = Callable[[str], list[tuple[Any, ...]]]
_DOUBLE_DIGITS = 17
_CODE_DIGITS = 9
_ADDRESS_DIGITS = (10, 11, 12)


class Conversion(NamedTuple):
    type: str = "VARCHAR"
    spelling: Spelling | None = None
    odd: str | None = None
    """A value that made the column text."""

    def sql(self, name: str, file: str = "") -> str:
        """The text column of that name, converted. It fails on a value that would change."""
        return casts.exact_cast(Column(name, "VARCHAR"), self.type, self.spelling, file)

    def of(self, text: str, name: str, *, checked: bool) -> str:
        """The same for any expression. Unless `checked`, a value that would change becomes NULL."""
        if self.type == "VARCHAR":
            return text
        if checked:
            return f"list_transform([{text}], lambda {quote(name)}: {self.sql(name)})[1]"
        return casts.try_cast(text, self.type, self.spelling)


class Ambiguous(SqlpipeError):
    """The values can be read in two ways, and only a setting can choose."""

    def __init__(self, column: str, value: str, doubt: str, setting: str) -> None:
        hint = f"Set {setting}, or declare the column as text."
        super().__init__(f"column {quote(column)}: '{value}' {doubt}, and no value settles it", hint=hint)
        self.column, self.value = column, value


class _Trial(NamedTuple):
    """How one spelling fared on all the values of a column."""

    spelling: Spelling
    fits: int
    misfits: int
    odd: str | None
    whole: int = 0
    scale: int = 0
    """For a declared column, just whether any value has a point."""
    shortest: int = 0
    bigints: int = 0


def conversions(
    fetch: Fetch,
    sql: str,
    names: Sequence[str],
    options: ValueOptions | None = None,
    *,
    declared: Mapping[str, str] | None = None,
    samples: Mapping[str, Collection[str]] | None = None,
    commas_likely: bool = False,
) -> dict[str, Conversion]:
    """For each of these text columns of a SELECT. `declared` gives hub types, and `samples` some trimmed values.

    `commas_likely` says that 1.234 may be a whole number here, as in a file with semicolons.
    """
    survey = _Survey(fetch, sql, options or ValueOptions(), declared or {}, samples or {})
    return survey.run(names, commas_likely)


def is_text(values: Collection[str]) -> bool:
    """Whether these values leave no spelling to try, when none is stated."""
    return not any(all(map(each.matches, values)) for each in _inferable(ValueOptions()))


def _inferable(options: ValueOptions) -> list[Spelling]:
    numbers = spellings.numbers(options.decimal, options.thousands)
    floats = map(spellings.floating, dict.fromkeys(each.decimal for each in numbers))
    times = spellings.times(options.date_format, options.timestamp_format)
    stated = [each for each in times if each.key in (options.date_format, options.timestamp_format)]
    return [*dict.fromkeys([*stated, spellings.BOOLEAN, *numbers, *floats, *times, spellings.TIME])]


def _is_usual(spelling: Spelling) -> bool:
    return not (spelling.formats or spelling.thousands or spelling.decimal == ",")


@dataclass
class _Survey:
    fetch: Fetch
    sql: str
    options: ValueOptions
    declared: Mapping[str, str]
    samples: Mapping[str, Collection[str]]

    def run(self, names: Sequence[str], commas_likely: bool) -> dict[str, Conversion]:
        self.odd: dict[str, str | None] = {}
        candidates = {name: self._candidates(name) for name in names}
        # A declared column whose sample is in the usual spelling costs no scan: its cast checks each value.
        trials = {
            name: _Trial(allowed[0], 1, 0, None, scale=any("." in value for value in self.samples[name]))
            for name, allowed in candidates.items()
            if name in self.declared and allowed and self._is_plainly(name, allowed[0])
        }
        trials |= self._search({name: allowed for name, allowed in candidates.items() if name not in trials})
        self._settle(trials, commas_likely)
        return {name: self._conversion(name, trials.get(name)) for name in names}

    def _candidates(self, name: str) -> list[Spelling]:
        options, declared, sample = self.options, self.declared.get(name), self.samples.get(name, ())
        family = declared and types.family(declared)
        if family in ("text", "other"):
            return []
        if family == "number":
            return spellings.numbers(options.decimal, options.thousands)
        if family:
            times = spellings.times(options.date_format, options.timestamp_format)
            compact = () if options.date_format else (spellings.day("%Y%m%d", "DATE"),)
            return [each for each in (*times, *compact) if not sample or any(map(each.matches, sample))]
        return _inferable(options)

    def _is_plainly(self, name: str, spelling: Spelling) -> bool:
        sample, options = self.samples.get(name), self.options
        is_stated = spelling.key in (options.decimal, options.date_format, options.timestamp_format)
        return bool(sample and (is_stated or _is_usual(spelling)) and all(map(spelling.matches, sample)))

    def _search(self, candidates: dict[str, list[Spelling]]) -> dict[str, _Trial]:
        """Tries each column's next spelling in one scan. A value that fails one joins the sample."""
        best: dict[str, _Trial] = {}
        known = {name: [*self.samples.get(name, ())] for name in candidates}

        def possible(name: str) -> Iterator[Spelling]:
            for each in candidates[name]:
                if name in self.declared or all(map(each.matches, known[name])):
                    yield each

        waiting = {name: possible(name) for name in candidates}
        while turn := {name: each for name, left in waiting.items() if (each := next(left, None))}:
            for name, trial in self._try(turn).items():
                # A declared column takes the best there is, and its misfits fail with their lines.
                if trial.odd is None or (name in self.declared and (name not in best or trial.fits > best[name].fits)):
                    best[name] = trial
                if trial.odd is None:
                    del waiting[name]
                else:
                    known[name].insert(0, trial.odd)
                    self.odd[name] = trial.odd
        return best

    def _value(self, name: str, spelling: Spelling) -> str:
        """SQL that is NULL unless the text is in that spelling. An inferred number stays text, to count its digits."""
        text = quote(name)
        if name in self.declared:
            return casts.try_cast(text, self.declared[name], spelling)
        fits = casts.matches(f"trim({text})", spelling.pattern)
        plain = casts.plain_number(f"trim({text})", spelling)
        if spelling.type == NUMBER:
            is_quick = casts.matches(text, rf"-?{spellings.WHOLE}(?:[{spelling.decimal}]\d+)?")
            return f"CASE WHEN {is_quick} THEN {casts.with_point(text, spelling)} WHEN {fits} THEN {plain} END"
        value = casts.try_cast(text, spelling.type, spelling)
        if spelling.type == "DOUBLE":
            fits += f" AND strlen({casts.significant(plain)}) <= {_DOUBLE_DIGITS}"
        else:
            fits = casts.matches(text, f" *(?:{spelling.pattern}) *")
        return f"CASE WHEN {fits} THEN {value} END"

    def _try(self, turn: Mapping[str, Spelling]) -> dict[str, _Trial]:
        values, facts = [], []
        for index, (name, spelling) in enumerate(turn.items()):
            values.append(f"{quote(name)} AS t{index}, {self._value(name, spelling)} AS v{index}")
            value = f"v{index}"
            odd = f"CASE WHEN {value} IS NULL THEN nullif(trim(t{index}), '') END"
            facts.append([f"count({value})", f"count({odd})", f"min({odd})"])
            if spelling.type == NUMBER and name not in self.declared:
                whole = f"coalesce(nullif(strpos({value}, '.'), 0) - 1, strlen({value}))"
                facts[-1] += [f"max({whole})", f"greatest(max(strlen({value}) - {whole}) - 1, 0)", f"min({whole})"]
                facts[-1].append(f"count(TRY_CAST({value} AS BIGINT))")
            elif spelling.type == NUMBER:
                facts[-1] += ["0", f"count_if(contains(t{index}, '.'))"]
        source = f"SELECT {', '.join(values)} FROM ({self.sql})"
        row = iter(self.fetch(f"SELECT {', '.join(map(', '.join, facts))} FROM ({source})")[0])
        return {
            name: _Trial(spelling, *(next(row) for _ in asked))
            for (name, spelling), asked in zip(turn.items(), facts, strict=True)
        }

    def _settle(self, trials: dict[str, _Trial], commas_likely: bool) -> None:
        """Chooses between rival spellings: by a column's own values, or else by those of the other columns."""
        options = self.options
        commas_likely |= any(trial.spelling.decimal == "," for trial in trials.values())
        rivals, evident = {}, set()
        for name, trial in trials.items():
            spelling, rival = trial.spelling, trial.spelling.rival
            is_stated = (options.decimal or options.thousands) if spelling.decimal else options.date_format
            if is_stated or not trial.fits or (spelling == PLAIN and not trial.scale):
                continue
            sample = [value for value in self.samples.get(name, ()) if spelling.matches(value)]
            if not (rival and all(map(rival.matches, sample))):
                evident.add(spelling.key)
            elif spelling != PLAIN or commas_likely:
                rivals[name] = rival
        challenges = self._try(rivals) if rivals else {}
        tied = {name: other for name, other in challenges.items() if other.misfits <= trials[name].misfits}
        evident |= {trials[name].spelling.key for name in challenges.keys() - tied.keys()}
        for name, other in tied.items():
            chosen = [each for each in (trials[name], other) if each.spelling.key in evident]
            if len(chosen) == 1:
                trials[name] = chosen[0]
            else:
                self._refuse_doubt(name, trials[name].spelling, other.spelling)

    def _refuse_doubt(self, name: str, first: Spelling, second: Spelling) -> None:
        differs = f"{self._value(name, first)} <> {self._value(name, second)}"
        for (value,) in self.fetch(f"SELECT {quote(name)} FROM ({self.sql}) WHERE {differs} LIMIT 1"):
            if first.decimal:
                raise Ambiguous(name, value, "may have a decimal or a thousands mark", "'decimal' to '.' or ','")
            setting = f"'date_format' to '{first.key}' or '{second.key}'"
            raise Ambiguous(name, value, "may have its day or its month first", setting)

    def _conversion(self, name: str, trial: _Trial | None) -> Conversion:
        declared = self.declared.get(name)
        if trial is None or not trial.fits:
            return Conversion(declared or "VARCHAR", self._stated(declared), self.odd.get(name))
        spelling = trial.spelling
        if "%y" in spelling.key and spelling.key not in (self.options.date_format, self.options.timestamp_format):
            [(value,)] = self.fetch(f"SELECT {quote(name)} FROM ({self.sql}) WHERE trim({quote(name)}) <> '' LIMIT 1")
            raise Ambiguous(name, value, "has a year of two digits", f"'date_format', such as '{spelling.key}'")
        if declared and spelling == PLAIN and (trial.scale or self.options.decimal or self.options.thousands):
            # The decimal mark is known, so a number past the sample may have thousands marks.
            spelling = spellings.numbers(".", self.options.thousands)[-1]
        if declared or spelling.type != NUMBER:
            return Conversion(declared or spelling.type, spelling)
        # Phone numbers and IP addresses have marks where thousands would.
        is_address = spelling.decimal == "," and trial.shortest in _ADDRESS_DIGITS and trial.whole in _ADDRESS_DIGITS
        is_even = trial.whole == trial.shortest >= _CODE_DIGITS
        is_code = spelling.thousands and not trial.scale and (is_even or is_address)
        digits = trial.whole + trial.scale
        if digits > types.MAX_DIGITS or (is_code and self.options.thousands is None):
            return Conversion()
        if not trial.scale and trial.bigints == trial.fits:
            return Conversion("BIGINT", spelling)
        return Conversion(f"DECIMAL({18 if digits <= 18 else types.MAX_DIGITS},{trial.scale})", spelling)

    def _stated(self, declared: str | None) -> Spelling | None:
        """The spelling for a declared column that has no values yet."""
        options = self.options
        if declared and types.family(declared) == "number":
            return spellings.numbers(options.decimal, options.thousands)[0]
        return spellings.times(options.date_format, options.timestamp_format)[0] if declared else None
