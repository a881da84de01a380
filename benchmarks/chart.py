"""`python -m benchmarks.chart` draws the first table of docs/performance.md."""

import re
from html import escape
from math import log2
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"
ROW = re.compile(r"^\| (.+?) \| .+? \| (.+?) \| .+? \| ([\d.]+) \| (?:([\d.]+) )?\|$", re.M)

WIDTH, LINE, TOP = 900, 22, 44
EVEN, DOUBLING = 640, 44  # Where a ratio of 1 lies, and the distance to a ratio of 2.
MET, SHORT, NO_GOAL = "#1a7f37", "#bc4c00", "#6e7781"


def x_of(ratio):
    return round(EVEN + DOUBLING * log2(ratio))


def text(x, y, words, anchor="start", colour="#1f2328"):
    return f'<text x="{x}" y="{y}" text-anchor="{anchor}" fill="{colour}">{escape(words)}</text>'


def rule(x, top, bottom, colour, width=1):
    return f'<path d="M{x} {top}V{bottom}" stroke="{colour}" stroke-width="{width}"/>'


def bar(y, work, against, ratio, goal):
    colour = NO_GOAL if not goal else MET if float(ratio) >= float(goal) else SHORT
    left, right = sorted([EVEN, x_of(float(ratio))])
    yield text(8, y + 15, f"{work} · {against}".replace("`", ""))
    yield f'<rect x="{left}" y="{y + 4}" width="{right - left}" height="14" fill="{colour}"/>'
    if goal:
        yield rule(x_of(float(goal)), y + 2, y + 20, "#1f2328", 2)
    yield text(WIDTH - 8, y + 15, ratio, "end", colour)


def chart():
    table = (DOCS / "performance.md").read_text().partition("\n## Growth")[0]
    rows = ROW.findall(table)
    height = TOP + LINE * len(rows) + 8
    shapes = [
        f'<rect width="{WIDTH}" height="{height}" fill="white"/>',
        text(8, 18, "Right of 1 is in our favour. A black tick marks the goal; orange misses it."),
    ]
    for ratio in (0.125, 0.25, 0.5, 1, 2, 4, 8, 16):
        shapes += [
            rule(x_of(ratio), TOP, height, "#d0d7de"),
            text(x_of(ratio), 38, str(ratio), "middle"),
        ]
    for n, row in enumerate(rows):
        shapes += bar(TOP + LINE * n, *row)
    size = f'viewBox="0 0 {WIDTH} {height}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *shapes, "</svg>\n"])


if __name__ == "__main__":
    (DOCS / "performance.svg").write_text(chart())
