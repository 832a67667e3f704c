"""The table and the plot of what `inference.py` measured."""

import json
import statistics
from pathlib import Path
from typing import Any

import numpy as np

OURS, AUTHORS, BUNDLED = "ephris_jax", "ephris", "bundled"
_TIMES = ("cold", "warm", "pass", "process", "predict", "eval")

Record = dict[str, Any]
Results = dict[tuple[str, str], Record]  # by case and contender


def read_results(path: Path) -> Results:
    """For each route, a later line replaces an earlier one."""
    lines = {(line["case"], line["contender"], line["route"]): line for line in map(json.loads, path.open())}
    results: Results = {}
    for (case, contender, route), line in lines.items():
        record = results.setdefault((case, contender), {"failures": []})
        record |= line
        if line["status"] != "ok":
            record["failures"].append(f"{route}: {line['status']}".replace("|", "/"))
    return results


def table(results: Results) -> str:
    """Markdown, with times in seconds. A speed-up is the authors' time over ours, with the same weights."""
    times = [name for name in _TIMES if any(f"{name}_s" in record for record in results.values())]
    speed_ups: dict[str, list[float]] = {name: [] for name in times}
    rows = [["case", "package", *times, "peak GiB", "notes"], ["---"] * (len(times) + 4)]
    cases = list(dict.fromkeys(case for case, _ in results))
    for case, contender in sorted(results, key=lambda key: (cases.index(key[0]), key[1])):
        record = results[case, contender]
        rival = results.get((case, AUTHORS), {}) if contender == OURS else {}
        row, notes = [case, contender], list(record["failures"])
        for name in times:
            ours, theirs = record.get(f"{name}_s"), rival.get(f"{name}_s")
            row.append(f"{ours:.3g}" if ours else "")
            if ours and theirs:
                speed_ups[name].append(theirs / ours)
                row[-1] += f" ({theirs / ours:.3g}x)"
        row.append(f"{'≤ ' * record['peak_is_bound']}{record['peak_gib']:.2f}" if "peak_gib" in record else "")
        if "compiled" in record:
            notes.append("cold call compiled" if record["compiled"] else "nothing to compile")
        if "answers" in record and "answers" in rival:
            notes.append(f"answers differ by {np.abs(np.subtract(record['answers'], rival['answers'])).max():.0e}")
        rows.append([*row, "; ".join(notes)])
    lines = [f"| {' | '.join(row)} |" for row in rows] + [""]
    lines += [
        f"{name}: speed-up {statistics.geometric_mean(ratios):.3g}x in geometric mean over {len(ratios)} cases, "
        f"least {min(ratios):.3g}x"
        for name, ratios in speed_ups.items()
        if ratios
    ]
    return "\n".join(lines)


def plot(results: Results, path: Path) -> None:
    """Time against size. Lines join synthetic graphs that differ only in their number of nodes."""
    from matplotlib.figure import Figure

    figure = Figure(figsize=(9, 3.6), layout="constrained")
    titles = {"cold_s": "First call", "warm_s": "Warm call", "pass_s": "Prepared pass"}
    for axes, (field, title) in zip(figure.subplots(1, 3, sharey=True), titles.items(), strict=True):
        for colour, contender in enumerate((OURS, AUTHORS, BUNDLED)):
            series: dict[str, list[tuple[int, float]]] = {}
            for (case, name), record in results.items():
                if name == contender and field in record:
                    point = record["nodes"] * record["columns"], record[field]
                    series.setdefault(case.removeprefix(f"{record['nodes']}x"), []).append(point)
            for index, points in enumerate(series.values()):
                label = None if index else contender
                axes.loglog(*zip(*sorted(points), strict=True), "o-", color=f"C{colour}", markersize=4, label=label)
        axes.set(title=title, xlabel="nodes x columns")
        axes.grid(alpha=0.3)
    figure.axes[0].set_ylabel("seconds")
    figure.axes[1].legend()
    figure.savefig(path, dpi=110)
