"""Times the cases of bench-ops in PyTorch (eager), and prints the ratios, worst first.

The two sides take turns case by case, and each ratio also goes to stderr as soon as it is known.
"""

import argparse
import ctypes
import json
import os
import resource
import statistics
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from itertools import chain
from typing import Any, NamedTuple

os.environ["THP_MEM_ALLOC_ENABLE"] = "1"  # huge pages, as Tenon's tensors have

import torch
from torch_graph import OPS, Node, Tensor

PRODUCTS = ("matmul", "attention", "conv")


def assign_in_place(n: Node, state: Tensor, value: Tensor) -> Tensor:
    window = state if n.strides is None else state.as_strided(value.shape, n.strides, n.offset)
    window.copy_(value)
    return state


def arange(n: Node) -> Tensor:
    end = n.value + n.shape[0] * n.scale
    return torch.arange(n.value, end, n.scale, dtype=n.dtype, device=n.device)


# Where torch_graph's form is general or exact, and not what one would write for speed.
QUICKEST_OPS: dict[str, Callable[..., Tensor]] = {
    **OPS,
    "arange": arange,
    "view": lambda n, x: x.as_strided(n.shape, n.strides, n.offset),
    "assign": assign_in_place,
    "write_rows": lambda n, state, i, rows: state.index_copy_(0, i, rows),
}


class Row(NamedTuple):
    ratio: float
    name: str
    ours: float
    theirs: float
    share: float

    def __str__(self) -> str:
        return (
            f"{self.name:44}{self.ours:12.1f}{self.theirs:12.1f}{self.ratio:8.2f}{self.share:10.0%}"
        )


def keep_freed_memory() -> None:
    """Tenon's outputs are bound once. Without this, PyTorch's would be new pages at every run."""
    trim_threshold, mmap_max = -1, -4
    ctypes.CDLL(None).mallopt(trim_threshold, 2**31 - 1)
    ctypes.CDLL(None).mallopt(mmap_max, 0)


def random_leaf(node: Node, case: dict[str, Any]) -> Tensor:
    """Indices are I64, which PyTorch would otherwise convert them to at every run."""
    if node.name in case["ranges"]:
        whole = torch.randint(case["ranges"][node.name], node.shape, device=node.device)
        return whole.bool() if node.type == "BOOL" else whole
    stretch = torch.empty(262147, dtype=node.dtype, device=node.device)
    stretch = (
        stretch.uniform_(0.1, 2) if node.name in case["positives"] else stretch.normal_(0, 0.1)
    )
    count = torch.Size(node.shape).numel()
    return stretch.repeat(count // len(stretch) + 1)[:count].view(node.shape)


def prepare(case: dict[str, Any], device: str) -> Callable[[], None]:
    nodes = [Node(fields, device) for fields in case["nodes"]]
    given = [random_leaf(n, case) if n.op in ("input", "state") else None for n in nodes]
    steps = [
        (place, partial(QUICKEST_OPS[node.op], node), node.inputs)
        for place, node in enumerate(nodes)
        if given[place] is None
    ]

    def run() -> None:
        values = given.copy()
        for place, op, inputs in steps:
            values[place] = op(*[values[i] for i in inputs])
        if device == "cuda":
            torch.cuda.synchronize()

    return run


def median_us(run: Callable[[], None], seconds: float) -> float:
    """A run that still takes new pages only warms up. Of very slow runs, one is enough."""
    run()
    times: list[float] = []
    warm_ups_left = 10
    while sum(times) < seconds or (len(times) < 3 and sum(times) < 0.1):
        faults = resource.getrusage(resource.RUSAGE_SELF).ru_minflt
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
        if warm_ups_left and resource.getrusage(resource.RUSAGE_SELF).ru_minflt > faults + 4:
            warm_ups_left -= 1
            times.clear()
    return statistics.median(times) * 1e6


def timed_cases(command: list[str]) -> Iterator[dict[str, Any]]:
    with subprocess.Popen(
        command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True
    ) as ours:
        assert ours.stdout
        text = ""
        for line in ours.stdout:
            text += line
            if line == "}\n":
                yield json.loads(text)
                text = ""
                print(file=ours.stdin, flush=True)
    if ours.returncode:
        sys.exit(ours.returncode)


def summarise(title: str, rows: list[Row]) -> None:
    if ratios := [row.ratio for row in rows]:
        mean, slow = statistics.geometric_mean(ratios), sum(ratio < 0.7 for ratio in ratios)
        print(f"{title}: geometric mean {mean:.2f}, {slow} of {len(ratios)} cases under 0.7")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of bench-ops")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default=".", help="a regular expression for the cases' names")
    parser.add_argument("--seconds", type=float, default=0.05, help="to time each case for")
    parser.add_argument("--rounds", type=int, default=1, help="of which each case's median counts")
    args = parser.parse_args()

    command = [args.program, f"--device={args.device}", "--json", "--take-turns"]
    command += [f"--benchmark_filter={args.filter}", f"--benchmark_min_time={args.seconds}"]
    keep_freed_memory()
    torch.backends.cudnn.allow_tf32 = False  # F32 means F32 on both sides
    rounds: dict[str, list[Row]] = {}
    with torch.inference_mode():
        for case in chain.from_iterable(timed_cases(command) for _ in range(args.rounds)):
            ours, theirs = case["median_us"], median_us(prepare(case, args.device), args.seconds)
            row = Row(theirs / ours, case["name"], ours, theirs, case["share"])
            rounds.setdefault(row.name, []).append(row)
            print(row, file=sys.stderr)
            if args.device == "cpu":
                time.sleep(0.01)  # until PyTorch's threads have stopped spinning

    rows = [sorted(found)[(len(found) - 1) // 2] for found in rounds.values()]
    print(f"{'case':44}{'Tenon us':>12}{'PyTorch us':>12}{'ratio':>8}{'of limit':>10}")
    print(*sorted(rows), sep="\n")
    for size in ("large", "odd", "small"):
        sized = [row for row in rows if f"/{size}" in row.name]
        summarise(size, sized)
        others = [
            row for row in sized if not (row.name.startswith(PRODUCTS) and "/F16" in row.name)
        ]
        summarise(f"{size}, without F16 products", others)


if __name__ == "__main__":
    main()
