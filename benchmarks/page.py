"""Writes the results into the page, between its `<!-- bench: NAME -->` and `<!-- /bench -->` comments."""

import re
from collections.abc import Mapping, Sequence
from pathlib import Path

import yaml

from benchmarks import chart

PAGE, CHART, MISSES = "docs/performance.md", "docs/performance.svg", "benchmarks/misses.yml"


def _best_peer(row: dict) -> dict:
    return min(row["peers"], key=lambda each: each["seconds"])


def _times(slower: dict, quicker: dict) -> float:
    return slower["seconds"] / quicker["seconds"]


def _missed(row: dict) -> list[str]:
    return [text for text, is_met in row.get("targets", {}).items() if not is_met]


def _memory(entry: dict) -> str:
    return f"{entry['peak_mb']:,.0f} MB"


def _figure(entry: dict) -> str:
    digits = 3 if entry["seconds"] < 0.1 else 2 if entry["seconds"] < 10 else 1
    return f"{entry['seconds']:.{digits}f} s, {_memory(entry)}"


def _cells(row: dict) -> dict[str, str]:
    if "failed" in row:
        return {"Workload": row["title"], "Target": f"**no figure: {row['failed']}**"}
    ours, floor, peers = row["ours"], row["floor"], row["peers"]
    verdicts = (f"{text}: met" if is_met else f"**{text}: missed**" for text, is_met in row["targets"].items())
    cells = {
        "Workload": row["title"] + ("" if row["checked"] else " (unchecked)"),
        "sqlpipe": _figure(ours),
        "Floor": f"{floor['name']}: {_figure(floor)}" if floor else "",
        "Times the floor": f"{_times(ours, floor):.2f}" if floor else "",
        "Peers": "<br>".join(f"{each['name']}: {_figure(each)}" for each in peers),
        "Times faster": f"{_times(_best_peer(row), ours):.2f}" if peers else "",
        "Target": "<br>".join(verdicts),
        "Runs": str(ours["runs"]) + (f", peer {runs}" if peers and (runs := peers[0]["runs"]) != ours["runs"] else ""),
    }
    if not row.get("timed", True):
        cells |= {"sqlpipe": _memory(ours), "Floor": f"{floor['name']}: {_memory(floor)}", "Times the floor": ""}
    return cells


def line(row: dict) -> str:
    """For the terminal."""
    cells = _cells(row)
    said = (f"{name} {text}" for name, text in cells.items() if text and name not in ("Workload", "Runs"))
    return " | ".join((cells["Workload"], *said)).replace("<br>", "; ")


def _table(rows: Sequence[dict]) -> str:
    cells = list(map(_cells, rows))
    columns = [name for name in max(cells, key=len) if any(each.get(name) for each in cells)]
    lines = (columns, ["---"] * len(columns), *([each.get(name, "") for name in columns] for each in cells))
    return "\n".join(f"| {' | '.join(each)} |" for each in lines)


def _section(workloads: Mapping[str, dict], profiles: Mapping[str, str]) -> str:
    misses = "\n".join(
        f"- **Missed in `{name}`.** {profiles.get(name, 'It has no profile yet.').strip()}"
        for name, workload in workloads.items()
        if any(map(_missed, workload["rows"]))
    )
    return f"{_table([row for each in workloads.values() for row in each['rows']])}\n\n{misses}".strip()


def _summary(root: Path, results: dict) -> str:
    workloads = results["workloads"]
    rows = [row for each in workloads.values() for row in each["rows"]]
    verdicts = [is_met for row in rows for is_met in row.get("targets", {}).values()]
    score = f"{sum(verdicts)} of {len(verdicts)} targets are met."
    for label, has in (("Missed in", _missed), ("Failed:", lambda row: "failed" in row)):
        if names := [f"`{name}`" for name, each in workloads.items() if any(map(has, each["rows"]))]:
            score += f" {label} {', '.join(names)}."
    days, machines = (sorted({each[key] for each in workloads.values()}) for key in ("day", "machine"))
    versions = ", ".join(f"{name} {version}" for name, version in results["versions"].items())
    when = " to ".join(dict.fromkeys((days[0], days[-1])))
    parts = [score, f"Measured {when} on {' and '.join(machines)}, with {versions}."]
    if bars := [_bar(row) for row in rows if row.get("peers")]:
        (root / CHART).write_text(chart.draw(bars))
        parts.insert(0, f"![How many times faster sqlpipe is than the best peer, by workload]({Path(CHART).name})")
    return "\n\n".join(parts)


def _bar(row: dict) -> chart.Bar:
    peer = _best_peer(row)
    floor = row["floor"] and _times(peer, row["floor"])
    return chart.Bar(row["title"].replace("`", ""), peer["name"].partition(",")[0], _times(peer, row["ours"]), floor)


def rewrite(root: Path, results: dict) -> None:
    """A script with no results keeps what the page has. One with no place on the page gets a section at its end."""
    scripts: dict[str, dict] = {}
    for name, workload in results["workloads"].items():
        scripts.setdefault(workload["script"], {})[name] = workload
    profiles = yaml.safe_load((root / MISSES).read_text()) or {}
    blocks = {script: _section(workloads, profiles) for script, workloads in scripts.items()}
    text = (root / PAGE).read_text()
    for name, block in (blocks and {"summary": _summary(root, results)} | blocks).items():
        marked = f"<!-- bench: {name} -->\n\n{block}\n\n<!-- /bench -->"
        old = re.search(rf"<!-- bench: {name} -->.*?<!-- /bench -->", text, re.DOTALL)
        text = (
            text.replace(old[0], marked) if old else f"{text}\n## {name.replace('_', ' ').capitalize()}\n\n{marked}\n"
        )
    (root / PAGE).write_text(text)
