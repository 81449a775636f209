"""Figures beside their baselines and limits, printed as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Row:
    name: str
    unit: str
    value: float
    baselines: Sequence[float] = ()
    # The most that the value may be, and how that was arrived at.
    limit: float | None = None
    rule: str = ""

    @property
    def falls_short(self) -> bool:
        return self.limit is not None and self.value > self.limit


def figure(value: float, unit: str) -> str:
    digits = f"{value:,.0f}" if value >= 100 else f"{value:.3g}"
    return digits + (unit if unit in ("%", "") else f" {unit}")


def print_table(title: str, baselines: Sequence[str], subject: str, rows: Sequence[Row]) -> None:
    lines = [[title, *baselines, subject, "Limit", "Met"], ["---"] * (len(baselines) + 4)]
    for row in rows:
        others = [figure(value, row.unit) for value in row.baselines] or [""] * len(baselines)
        verdict = ["", ""]
        if row.limit is not None:
            rule = f" ({row.rule})" if row.rule else ""
            verdict = [figure(row.limit, row.unit) + rule, "**no**" if row.falls_short else "yes"]
        lines.append([row.name, *others, figure(row.value, row.unit), *verdict])
    print(*(f"| {' | '.join(line)} |" for line in lines), sep="\n", end="\n\n", flush=True)
