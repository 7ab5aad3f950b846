"""A dataset's delimited files as one SELECT: DuckDB reads each cell as text, and checked casts give it a type."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import count, islice
from math import inf
from pathlib import Path

from sqlpipe.connections.duckdb import DuckDBSession
from sqlpipe.connections.files import shown
from sqlpipe.connections.formats import Format, NoView, file_list, margins, unions
from sqlpipe.connections.formats.csv import guess, plain
from sqlpipe.connections.formats.csv.layout import Layout
from sqlpipe.connections.formats.csv.source import FILE, Source, read_csv, reader_options
from sqlpipe.spec.errors import BadRow, Place, SqlpipeError
from sqlpipe.spec.tables import Column, quote
from sqlpipe.sql import casts, inference
from sqlpipe.sql.values import string

_SAMPLE_VALUES = 100
_FEWEST_POOLED = 16


class Scan:
    def __init__(self, owner: Format, session: DuckDBSession, files: list[Path], default_delimiter: str) -> None:
        self.session, self.dataset = session, owner.dataset
        self._scratch_names, self._rejecting = count(), owner.rejects is not None
        self.sources: list[Source] = []
        self._pools: dict[tuple[Source, ...], Path] = {}
        for file in files:
            session.control.check()
            name = owner.labels.get(file) or shown(file, session.database.folder)
            source = Source(file, name, self.dataset, owner.compression, self._scratch)
            source.inspect(default_delimiter, is_own=owner.is_own)
            if source.looks_untidy():
                source.tidy(session.control.check, rejecting=self._rejecting)
            source.condense(keeps_sample=len(self.sources) < _SAMPLE_VALUES)
            self.sources.append(source)
        spelled = {name.lower(): name for source in reversed(self.sources) for name in source.layout.names}
        spelled |= {name.lower(): name for name in self.dataset.columns}
        self.names = {name.lower(): spelled[name.lower()] for source in self.sources for name in source.layout.names}
        """By lower case: columns are matched so across files, and take their declared spelling."""
        wanted = {name: kind for name, kind in self.dataset.columns.items() if name.lower() in self.names}
        self.declared = {column.name: column.type for column in session.hub_columns(wanted)}
        if not self.dataset.infer:
            self.declared = dict.fromkeys(self.names.values(), "VARCHAR") | self.declared
        self._announce()
        session.explainers.append(self._explain)
        self._plain = self._prove_plain()
        if self._plain:
            self.conversions = self._plain
            return
        self._tidy(lambda source: source.is_refused(session, thorough=self._rejecting))
        self.conversions = self._settle()
        if any(each.odd and each.odd.lower() == name.lower() for name, each in self.conversions.items()):
            # Files were joined end to end, and a header in the middle must not turn numbers into text.
            self._tidy(lambda source: not (source.is_tidied or source.head.is_whole))
            self.conversions = self._settle()
        if self._rejecting:
            self._reject_values()

    @cached_property
    def _scratch_folder(self) -> Path:
        return self.session.scratch_file().parent

    def _scratch(self) -> Path:
        return self._scratch_folder / str(next(self._scratch_names))

    def _tidy(self, needs: Callable[[Source], bool]) -> None:
        for source in filter(needs, self.sources):
            source.tidy(self.session.control.check, rejecting=self._rejecting)

    def _announce(self) -> None:
        titled = [
            source
            for source in self.sources
            if sum(not row.is_blank for row in source.head.top) > 1 and self.dataset.skip is None
        ]
        if titled:
            others = f" (so too in {len(titled) - 1} more)" * (len(titled) > 1)
            line = titled[0].head.skip + 1
            self.session.control.notice(f"{titled[0].name}: the header is line {line}; what is above is left{others}")
        for source in self.sources:
            if source.footer_line:
                self.session.control.notice(f"{source.name}:{source.footer_line}: {margins.FOOTER_NOTICE}")

    def _samples(self) -> dict[str, set[str]]:
        samples: dict[str, set[str]] = defaultdict(set)
        for source in self.sources[:_SAMPLE_VALUES]:
            for index, name in enumerate(self.names[name.lower()] for name in source.layout.names):
                if self.declared.get(name) != "VARCHAR" and len(samples[name]) < _SAMPLE_VALUES:
                    samples[name].update(islice(source.sample(index), _SAMPLE_VALUES))
        return samples

    def _prove_plain(self) -> dict[str, inference.Conversion] | None:
        """The conversions of the first rows, if the files hold nothing that could change them."""
        sources, first, names = self.sources, self.sources[0], list(self.names.values())
        if not all(plain.is_candidate(each) and each.layout == first.layout for each in sources):
            return None
        try:
            rows = guess.first_rows(sources)
        except SqlpipeError:
            return None
        found, samples = guess.conversions(rows, names, self.declared, self.dataset), {}
        is_whole = found and len(rows) == sum(len(each.lines) if each.lines is not None else inf for each in sources)
        if not found and sum(source.path.stat().st_size for source in sources) >= plain.LARGE_BYTES:
            top, samples = f"{self._text} LIMIT {len(rows)}", self._samples()
            with suppress(SqlpipeError), self.session.database.session(self.session.control) as aside:
                found = inference.conversions(
                    aside.fetch, top, names, self.dataset, declared=self.declared, samples=samples
                )
        if not found or (first.layout.dialect.delimiter == ";" and plain.has_doubtful_points(rows, found)):
            return None
        if is_whole:
            return found
        pattern = plain.line_pattern(first, rows, found, samples, self.declared)
        return found if pattern and plain.holds(sources, pattern, self.session.control.check) else None

    def _settle(self) -> dict[str, inference.Conversion]:
        samples, layouts = self._samples(), {source.layout for source in self.sources}
        try:
            return inference.conversions(
                self._fetch,
                self._text,
                list(self.names.values()),
                self.dataset,
                declared=self.declared,
                samples=samples,
                commas_likely=any(layout.dialect.delimiter == ";" and not layout.is_own for layout in layouts),
            )
        except inference.Ambiguous as error:
            bad = {error.column.lower(): {error.value.strip(): error.message}}
            found = next(filter(None, (source.first_fault(bad) for source in self.sources)), None)
            error.place = found.place if found else Place(self.sources[0].name)
            raise
        except _Mended:
            return self._settle()

    def _fetch(self, sql: str) -> list[tuple[object, ...]]:
        """Runs a survey. Should it meet an untidy line, deep in a file that was only glanced at, that is mended."""
        glanced = [source for source in self.sources if source.was_glanced_at and not source.is_tidied]
        if not glanced:
            return self.session.fetch(sql)
        with self.session.database.session(self.session.control) as aside:
            try:
                return aside.fetch(sql)
            except SqlpipeError as error:
                if not any(str(source.path) in str(error.__cause__) for source in glanced):
                    raise self._explain(str(error.__cause__)) or error from error
                cause = str(error.__cause__)
                self._tidy(lambda source: source in glanced and str(source.path) in cause)
                raise _Mended from error

    @property
    def _text(self) -> str:
        groups: dict[tuple[Layout, str | None], list[Source]] = defaultdict(list)
        for source in self.sources:
            groups[source.layout, source.compression].append(source)
        return unions.stacked([self._cells(self._call(alike), layout) for (layout, _), alike in groups.items()])

    def _call(self, alike: Sequence[Source], kinds: Sequence[str] = ()) -> str:
        """Reads files of one layout. DuckDB is slow to open a file, so many small ones are given to it as one."""
        layout, dialect = alike[0].layout, alike[0].layout.dialect
        are_small = len(alike) >= _FEWEST_POOLED and all(source.lines is not None for source in alike)
        if not (are_small and dialect.quote == dialect.escape == '"'):
            files = file_list([source.path for source in alike])
            return read_csv(files, layout, self.dataset, alike[0].compression, kinds)
        if (key := tuple(alike)) not in self._pools:
            self._pools[key] = self._scratch()
            with self._pools[key].open("w", encoding="utf-8", newline="") as out:
                for source in alike:
                    start = quote(str(source.path)) + dialect.delimiter
                    out.writelines(f"{start}{line}\n" for line in source.lines or ())
        layout = replace(layout, above=0, newline="\n")
        return read_csv(file_list([self._pools[key]]), layout, self.dataset, None, kinds, is_pool=True)

    def _cells(self, call: str, layout: Layout, columns: list[str] | None = None) -> str:
        """The text of each column by its name, without blank rows."""
        columns = columns or [f"c{index}" for index in range(len(layout.names))]
        has_null_words = any(self.dataset.null_values)
        fields = []
        for column, name in zip(columns, layout.names, strict=True):
            cell = f"nullif(trim({column}), '')" if layout.trim else column
            cell = f"nullif({cell}, '')" if has_null_words and not layout.is_own else cell
            fields.append(f"{cell} AS {quote(self.names[name.lower()])}")
        select = f"SELECT {', '.join(fields)}, {FILE} FROM {call}"
        if layout.is_own or (self.dataset.keep_empty_rows and len(columns) > 1):
            return select
        # A row of words for NULL is not blank. Most rows are settled by their first character.
        cells = [f"coalesce({column}, '?')" for column in columns] if has_null_words else columns
        is_filled = f"regexp_matches(concat({', '.join(cells)}), '\\S')"
        return f"{select} WHERE CASE WHEN {columns[0]} >= '!' THEN true ELSE {is_filled} END"

    def _lasting_text(self, pattern: str) -> str:
        """As `_text`, of whatever matches when it is read. Only DuckDB's sniffer can match later headers by name."""
        first = self.sources[0]
        layouts = list(dict.fromkeys(source.layout for source in self.sources))
        if any(source.path != source.file for source in self.sources):
            raise NoView(self.dataset)
        if first.head.header is None:
            return self._cells(read_csv(string(pattern), first.layout, self.dataset, first.compression), first.layout)
        if len({(layout.dialect, layout.above, layout.trim, layout.quote_all) for layout in layouts}) > 1:
            raise NoView(self.dataset)
        call = (
            f"read_csv({string(pattern)}, header = true, skip = {first.layout.above - 1}, all_varchar = true, "
            f"union_by_name = true, comment = '', filename = '{FILE}', "
            f"{reader_options(first.layout, self.dataset, first.compression)})"
        )
        found = {column.name.lower(): column.sql for column in self.session.describe(f"SELECT * FROM {call}")}
        if not found.keys() >= self.names.keys():
            raise NoView(self.dataset)
        layout = replace(first.layout, names=tuple(self.names))
        return self._cells(call, layout, [found[name] for name in self.names])

    def sql(self, pattern: str | None, file_column: str | None) -> str:
        if self._plain and not pattern:
            cells = [f"c{index} AS {quote(name)}" for index, name in enumerate(self._plain)]
            cells += [f"{FILE} AS {quote(file_column)}"] if file_column else []
            call = self._call(self.sources, [each.type for each in self._plain.values()])
            return f"SELECT {', '.join(cells)} FROM {call}"
        fields = [f"{each.sql(name, FILE)} AS {quote(name)}" for name, each in self.conversions.items()]
        if file_column:
            fields.append(f"{self._original_path()} AS {quote(file_column)}")
        if not pattern:
            return f"SELECT {', '.join(fields)} FROM ({self._text})"
        # DuckDB's glob also matches hidden files.
        is_shown = f"NOT regexp_matches(parse_filename({FILE}), '^([.]|~[$])')" if "*" in pattern else "TRUE"
        return f"SELECT {', '.join(fields)} FROM ({self._lasting_text(pattern)}) WHERE {is_shown}"

    def _original_path(self) -> str:
        copies = {source.path.name: source.file for source in self.sources if source.path != source.file}
        if not copies:
            return FILE
        paths = ", ".join(string(str(copies.get(str(number), ""))) for number in range(max(map(int, copies)) + 1))
        is_copy = f"starts_with({FILE}, {string(f'{self._scratch_folder}/')})"
        return f"CASE WHEN {is_copy} THEN [{paths}][CAST(parse_filename({FILE}) AS INTEGER) + 1] ELSE {FILE} END"

    def _bad_values(self) -> Iterator[tuple[str, str, str]]:
        """The path, column and text of each value that its declared type would change."""
        checked = {name: self.conversions[name] for name, kind in self.declared.items() if kind != "VARCHAR"}
        tests = [
            f"CASE WHEN {casts.try_cast(quote(name), each.type, each.spelling)} IS NULL "
            f"THEN nullif(trim({quote(name)}), '') END AS v{index}"
            for index, (name, each) in enumerate(checked.items())
        ]
        if tests:
            any_bad = f"coalesce({', '.join(f'v{index}' for index in range(len(tests)))}) IS NOT NULL"
            rows = f"SELECT {FILE}, {', '.join(tests)} FROM ({self._text})"
            for path, *values in self.session.fetch(f"SELECT DISTINCT * FROM ({rows}) WHERE {any_bad}"):
                yield from ((path, name, value) for name, value in zip(checked, values, strict=True) if value)

    def _reject_values(self) -> None:
        bad: dict[str, dict[str, dict[str, str]]] = defaultdict(lambda: defaultdict(dict))
        for path, name, value in self._bad_values():
            bad[path][name.lower()][value.strip()] = value.join(self._complaint(name))
        for source in self.sources:
            if str(source.path) in bad:
                source.tidy(self.session.control.check, rejecting=True, bad=bad[str(source.path)])
        if bad and len(self.declared) < len(self.names):
            self.conversions = self._settle()

    def _complaint(self, name: str) -> tuple[str, str]:
        return casts.complaint(Column(name, "VARCHAR"), self.conversions[name].type)

    def _explain(self, message: str) -> SqlpipeError | None:
        """DuckDB counts rows where people count lines, and a cast knows neither, so the file is read again."""
        for source in self.sources:
            if f"file = {source.path}\n" in message:
                error = BadRow("this large file mixes line endings, or has lines of only spaces or separators")
                error.place, error.hint = Place(source.name), "Set 'untidy: true', to read a tidied copy."
                return source.first_fault() or error
            if message.endswith(suffix := f"{casts.IN_FILE}{source.path}"):
                for name in self.conversions:
                    start, end = self._complaint(name)
                    if start in message and message.endswith(end + suffix):
                        value = message.partition(start)[2].removesuffix(end + suffix)
                        return source.first_fault({name.lower(): {value.strip(): start + value[:200] + end}})
        return None


class _Mended(Exception):
    """A file was tidied, so the survey must begin again."""
