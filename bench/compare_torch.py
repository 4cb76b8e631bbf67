"""Times the cases of bench-ops in PyTorch (eager), and prints the ratios, worst first."""

import argparse
import json
import statistics
import subprocess
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import torch
from torch_graph import OPS, Node, Tensor


def random_input(node: Node, below: int | None) -> Tensor:
    if below is not None:
        return torch.randint(below, node.shape, device=node.device).to(node.dtype)
    return (torch.randn(node.shape, device=node.device) * 0.1).to(node.dtype)


def prepare(case: dict[str, Any], device: str) -> Callable[[], None]:
    nodes = [Node(fields, device) for fields in case["nodes"]]
    given = [
        random_input(node, case["ranges"].get(node.name)) if node.op == "input" else None
        for node in nodes
    ]
    steps = [
        (place, partial(OPS[node.op], node), node.inputs)
        for place, node in enumerate(nodes)
        if node.op != "input"
    ]

    def run() -> None:
        values = given.copy()
        for place, op, inputs in steps:
            values[place] = op(*[values[i] for i in inputs])
        if device == "cuda":
            torch.cuda.synchronize()

    return run


def median_us(run: Callable[[], None], seconds: float) -> float:
    run()
    times: list[float] = []
    end = time.perf_counter() + seconds
    while len(times) < 3 or time.perf_counter() < end:
        start = time.perf_counter()
        run()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e6


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of bench-ops")
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    parser.add_argument("--filter", default=".", help="a regular expression for the cases' names")
    parser.add_argument("--seconds", type=float, default=0.05, help="to time each case for")
    args = parser.parse_args()

    command = [args.program, f"--device={args.device}", "--json"]
    command += [f"--benchmark_filter={args.filter}", f"--benchmark_min_time={args.seconds}"]
    cases = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    torch.backends.cudnn.allow_tf32 = False  # F32 means F32 on both sides
    rows = []
    with torch.inference_mode():
        for case in cases:
            theirs = median_us(prepare(case, args.device), args.seconds)
            rows.append((theirs / case["median_us"], theirs, case))

    print(f"{'case':44}{'Tenon us':>12}{'PyTorch us':>12}{'ratio':>8}{'of limit':>10}")
    for ratio, theirs, case in sorted(rows, key=lambda row: row[0]):
        figures = f"{case['median_us']:12.1f}{theirs:12.1f}{ratio:8.2f}{case['share']:10.0%}"
        print(f"{case['name']:44}{figures}")
    for size in ("large", "odd", "small"):
        if ratios := [ratio for ratio, _, case in rows if f"/{size}" in case["name"]]:
            mean, slow = statistics.geometric_mean(ratios), sum(ratio < 0.7 for ratio in ratios)
            print(f"{size}: geometric mean {mean:.2f}, {slow} of {len(ratios)} cases under 0.7")


if __name__ == "__main__":
    main()
