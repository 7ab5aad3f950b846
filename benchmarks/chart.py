"""The page's chart. It has no background, and its colours are mid-tones, so that it reads on light and dark pages."""

import math
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

INK, BLUE, AMBER = "#747e89", "#3b82e6", "#c9821a"
WIDTH, LEFT, RIGHT, TOP, STEP = 880, 350, 705, 78, 26


class Bar(NamedTuple):
    title: str
    peer: str
    times: float
    floor_times: float | None


def _text(x: float, y: float, words: str, anchor: str = "start", style: str = "") -> str:
    return f'<text x="{x:.0f}" y="{y + 4.5}" text-anchor="{anchor}" {style}>{escape(words)}</text>'


def _diamond(x: float, y: float) -> str:
    return f'<path d="M{x:.1f} {y - 6}l6 6-6 6-6-6z" fill="{AMBER}"/>'


def draw(bars: Sequence[Bar]) -> str:
    values = [math.log2(value) for bar in bars for value in (bar.times, bar.floor_times) if value]
    low, high = math.floor(min(0, *values)), math.ceil(max(2, *values))
    bottom, bold = TOP + STEP * len(bars), 'font-weight="600"'

    def at(times: float) -> float:
        return LEFT + (math.log2(times) - low) / (high - low) * (RIGHT - LEFT)

    shapes = [
        _text(8, 16, "Times faster than the best peer", style=f'{bold} font-size="17"'),
        _text(8, 38, "Whole process, on a scale that doubles"),
        f'<rect x="{LEFT}" y="10" width="22" height="12" rx="2" fill="{BLUE}"/>',
        _text(LEFT + 28, 16, "sqlpipe"),
        _diamond(LEFT + 106, 16),
        _text(LEFT + 118, 16, "the floor: the engine or driver alone"),
        _text(RIGHT + 56, TOP - 12, "Best peer", style=bold),
    ]
    for times in (2.0**power for power in range(low, high + 1)):
        strength = 0.9 if times == 1 else 0.25
        shapes.append(f'<path d="M{at(times):.1f} {TOP}V{bottom}" stroke="{INK}" stroke-opacity="{strength}"/>')
        shapes.append(_text(at(times), TOP - 12, f"{times:g}x", "middle"))
    for number, bar in enumerate(sorted(bars, key=lambda each: -each.times)):
        y, (start, end) = TOP + STEP * number + STEP // 2, sorted((at(1), at(bar.times)))
        shapes += [
            _text(LEFT - 14, y, bar.title, "end"),
            f'<rect x="{start:.1f}" y="{y - 7}" width="{end - start:.1f}" height="14" rx="2" fill="{BLUE}"/>',
            _diamond(at(bar.floor_times), y) if bar.floor_times else "",
            _text(RIGHT + 46, y, f"{bar.times:.1f}x", "end", f'{bold} fill="{BLUE}"'),
            _text(RIGHT + 56, y, bar.peer),
        ]
    return (
        f'<svg xmlns="http://www.w3.org/2000/svg" width="{WIDTH}" viewBox="0 0 {WIDTH} {bottom + 8}" role="img" '
        f'font-family="system-ui, Helvetica, Arial, sans-serif" font-size="13" fill="{INK}">\n'
        "<title>Times faster than the best peer</title>\n" + "\n".join(filter(None, shapes)) + "\n</svg>\n"
    )
