"""The rows of `run_query`, with the parts of agate's table that templates use."""

import csv
import io
import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from typing import Any, Self
from uuid import UUID

from sqlpipe.spec.errors import unknown, unsupported


def to_json(value: Any, **options: Any) -> str:
    def simplified(other: Any) -> Any:
        if isinstance(other, Mapping):
            return dict(other)
        if isinstance(other, Named | set):
            return list(other)
        return float(other) if isinstance(other, Decimal) else getattr(other, "isoformat", other.__str__)()

    return json.dumps(value, default=simplified, **options)


def cell(value: Any) -> Any:
    """dbt gives a float as a decimal, and a list or a struct as JSON."""
    if isinstance(value, float):
        return Decimal(repr(value))
    return to_json(value) if isinstance(value, list | tuple | dict) else str(value) if type(value) is UUID else value


class Named:
    """Values that are found by position or by name."""

    def __init__(self, values: Iterable[Any], keys: Sequence[str] = ()) -> None:
        self._values, self._keys = tuple(values), tuple(keys)

    def __getitem__(self, key: Any) -> Any:
        if not isinstance(key, str):
            return self._values[key]
        if key not in self._keys:
            raise KeyError(key)
        return self._values[self._keys.index(key)]

    def __iter__(self) -> Iterator[Any]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Named | list | tuple) and self._values == tuple(other)

    def __hash__(self) -> int:
        return hash(self._values)

    def __repr__(self) -> str:
        return repr(self._values)

    def keys(self) -> tuple[str, ...]:
        return self._keys

    def values(self) -> tuple[Any, ...]:
        return self._values

    def items(self) -> tuple[tuple[str, Any], ...]:
        return tuple(zip(self._keys, self._values, strict=False))

    def get(self, key: str, default: Any = None) -> Any:
        return self[key] if key in self._keys else default

    def dict(self) -> dict[str, Any]:
        return dict(self.items())


class ResultColumn(Named):
    def __init__(self, name: str, index: int, values: Iterable[Any]) -> None:
        super().__init__(values)
        self.name, self.index = name, index

    def values_distinct(self) -> tuple[Any, ...]:
        return tuple(dict.fromkeys(self))

    def values_without_nulls(self) -> tuple[Any, ...]:
        return tuple(value for value in self if value is not None)

    def values_without_nulls_sorted(self) -> list[Any]:
        return sorted(self.values_without_nulls())

    def values_sorted(self) -> list[Any]:
        return sorted(self, key=_nulls_last)


def _nulls_last(value: Any) -> tuple[bool, Any]:
    return value is None, value


class Result:
    def __init__(self, names: Sequence[str], rows: Iterable[Iterable[Any]], say: Callable[[str], object]) -> None:
        self.column_names, self._say = tuple(names), say
        self.rows = Named(Named(row, self.column_names) for row in rows)

    @cached_property
    def columns(self) -> Named:
        names = self.column_names
        return Named((ResultColumn(name, i, (row[i] for row in self.rows)) for i, name in enumerate(names)), names)

    def __len__(self) -> int:
        return len(self.rows)

    def __iter__(self) -> Iterator[Named]:
        return iter(self.rows)

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, str):
            raise unsupported(f"'{index}' of a query's result")
        return self.rows[index]

    def _with(self, rows: Iterable[Iterable[Any]], names: Sequence[str] | None = None) -> Self:
        return type(self)(self.column_names if names is None else names, rows, self._say)

    def _listed(self, names: str | Sequence[str]) -> list[str]:
        listed = [names] if isinstance(names, str) else list(names)
        if stray := [name for name in listed if name not in self.column_names]:
            raise unknown("column", stray[0], self.column_names)
        return listed

    def select(self, key: str | Sequence[str]) -> Self:
        names = self._listed(key)
        return self._with(([row[name] for name in names] for row in self), names)

    def exclude(self, key: str | Sequence[str]) -> Self:
        return self.select([name for name in self.column_names if name not in self._listed(key)])

    def rename(self, column_names: Mapping[str, str] | Sequence[str]) -> Self:
        if isinstance(column_names, Mapping):
            column_names = [column_names.get(name, name) for name in self.column_names]
        return self._with(self, column_names)

    def limit(self, *bounds: int) -> Self:
        return self._with(self.rows[slice(*bounds)])

    def order_by(self, key: str | Sequence[str], reverse: bool = False) -> Self:
        names = self._listed(key)
        return self._with(sorted(self, key=lambda row: [_nulls_last(row[name]) for name in names], reverse=reverse))

    def distinct(self, key: str | Sequence[str] | None = None) -> Self:
        firsts: dict[Named, Named] = {}
        for values, row in zip(self.select(key or self.column_names), self, strict=True):
            firsts.setdefault(values, row)
        return self._with(firsts.values())

    def print_table(self, max_rows: int | None = 20, max_columns: int | None = 6, **_: Any) -> None:
        lines = [self.column_names, *self.rows[:max_rows]]
        texts = [["" if value is None else str(value) for value in line[:max_columns]] for line in lines]
        widths = [max(map(len, column)) for column in zip(*texts, strict=True)]
        texts.insert(1, ["-" * width for width in widths])
        self._say("\n".join(f"| {' | '.join(map(str.ljust, line, widths))} |" for line in texts))

    def print_csv(self) -> None:
        csv.writer(text := io.StringIO(), lineterminator="\n").writerows([self.column_names, *self.rows])
        self._say(text.getvalue().rstrip("\n"))

    def print_json(self, indent: int | None = None) -> None:
        self._say(to_json([row.dict() for row in self], indent=indent))
