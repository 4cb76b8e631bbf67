"""Plots the time of a step against its tokens, from rows that compare_llama_cpp.py saved."""

import argparse
import json
from pathlib import Path

from matplotlib import pyplot, ticker


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("rows", type=Path)
    parser.add_argument("picture", type=Path)
    parser.add_argument("--title", default="")
    options = parser.parse_args()
    rows = [json.loads(line) for line in options.rows.read_text().splitlines()]

    figure, axes = pyplot.subplots(figsize=(7, 4), layout="constrained")
    tokens = [row["tokens"] for row in rows]
    for key, label in [("theirs", "llama.cpp"), ("ours", "Tenon")]:
        axes.plot(tokens, [row[key] / 1000 for row in rows], marker="o", markersize=4, label=label)
    axes.set_xscale("log", base=2)
    axes.set_yscale("log")
    axes.xaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.yaxis.set_major_formatter(ticker.StrMethodFormatter("{x:g}"))
    axes.yaxis.set_major_locator(ticker.LogLocator(subs=(1, 2, 5)))
    axes.set(xlabel="tokens in the step", ylabel="milliseconds", title=options.title)
    axes.grid(alpha=0.3)
    axes.legend()
    figure.savefig(options.picture, dpi=110)


if __name__ == "__main__":
    main()
