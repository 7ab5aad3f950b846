"""Names for columns, from what a file calls them."""

from collections import Counter
from collections.abc import Sequence


def distinct_names(given: Sequence[str]) -> tuple[str, ...]:
    """An empty name is `column` and its position from 0; a repeated one ends in _1, _2 and so on."""
    reserved, repeats = {name.lower() for name in given}, Counter[str]()
    names: dict[str, str] = {}
    for index, cell in enumerate(given):
        name = stem = cell or f"column{index}"
        while name.lower() in names or (name != cell and name.lower() in reserved):
            repeats[stem.lower()] += 1
            name = f"{stem}_{repeats[stem.lower()]}"
        names[name.lower()] = name
    return tuple(names.values())
