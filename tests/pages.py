"""Taking a report apart."""

import json
from html.parser import HTMLParser
from itertools import pairwise, product

from rigloop.cli.report import write_report
from rigloop.sim import evaluate


class Page(HTMLParser):
    """A report as a browser would take it apart."""

    def __init__(self, path):
        super().__init__()
        self.tags, self.figures, self._words, self._open = [], {}, [], ("", {})
        self.feed(path.read_text(encoding="utf-8"))
        self.text = " ".join(" ".join(self._words).split())

    def handle_starttag(self, tag, attrs):
        self._open = tag, dict(attrs)
        self.tags.append(self._open)

    def handle_endtag(self, tag):
        self._open = "", {}

    def handle_data(self, data):
        tag, attributes = self._open
        if attributes.get("type") == "application/json":
            self.figures[attributes["id"]] = json.loads(data)
        elif tag not in ("script", "style"):
            self._words.append(data)


def page_of(policy, task, folder):
    write_report(policy, evaluate(policy, task, 20), folder / "report.html")
    return Page(folder / "report.html")


def named(figure, name):
    return [trace for trace in figure["data"] if trace.get("name") == name]


def cells_of(figure):
    """The middle of each cell of a map, its value, and the names of the hatchings over it."""
    heatmap, *others = figure["data"]
    boxes = [
        (trace["name"], trace["x"][at : at + 2], trace["y"][at + 1 : at + 3])
        for trace in others
        if "fill" in trace
        for at in range(0, len(trace["x"]), 6)
    ]
    across, up = ([(a + b) / 2 for a, b in pairwise(heatmap[side])] for side in "xy")
    for (row, y), (column, x) in product(enumerate(up), enumerate(across)):
        over = [name for name, xs, ys in boxes if xs[0] < x < xs[1] and ys[0] < y < ys[1]]
        yield x, y, heatmap["z"][row][column], over
