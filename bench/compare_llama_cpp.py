"""Times steps of models in `tenon bench` and in llama-bench, and prints the ratios.

Each argument is MODEL:PROMPTS:TOKENS:DEPTHS, with lists as for -p, -n and -d.
"""

import argparse
import json
import statistics
import subprocess
from dataclasses import asdict, dataclass
from pathlib import Path

Case = tuple[int, int, int]


@dataclass
class Row:
    model: str
    tokens: int
    cached: int
    theirs: float
    ours: float


def step_microseconds(command: list[str]) -> dict[Case, float]:
    """The median over the repetitions, for each case that the command reports."""
    report = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    return {
        (case["n_prompt"], case["n_gen"], case["n_depth"]): statistics.median(case["samples_ns"])
        / max(case["n_gen"], 1)
        / 1000
        for case in report
    }


def compare(options: argparse.Namespace, job: str) -> list[Row]:
    model, prompts, tokens, depths = job.rsplit(":", 3)
    common = ["-m", model, "-p", prompts, "-n", tokens, "-d", depths, "-o", "json"]
    common += ["-r", str(options.repetitions)]
    if options.threads:
        common += ["-t", options.threads]
    # Its fastest settings: flash attention, and a whole prompt in one step on a GPU.
    theirs = ["-fa", "on", *(["-ngl", "0"] if options.device == "cpu" else ["-ub", "2048"])]
    ours = ["--device", options.device, "--device-options", options.device_options]
    their_times = step_microseconds([options.llama_bench, *common, *theirs])
    our_times = step_microseconds([options.tenon, "bench", *common, *ours])
    return [
        Row(Path(model).stem, case[0] or 1, sum(case), their_times[case], time)
        for case, time in our_times.items()
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="+", metavar="MODEL:PROMPTS:TOKENS:DEPTHS")
    parser.add_argument("--tenon", default="build/bin/tenon")
    parser.add_argument("--llama-bench", default="llama-bench")
    parser.add_argument("--device", default="cuda")
    parser.add_argument("--device-options", default="")
    parser.add_argument("--threads")
    parser.add_argument("--repetitions", type=int, default=5)
    parser.add_argument("--save", type=Path, help="a file to add the rows to, as JSON lines")
    options = parser.parse_args()

    print("| model | tokens | cached after | llama.cpp µs | Tenon µs | ratio |")
    print("|---|--:|--:|--:|--:|--:|")
    for job in options.jobs:
        for row in compare(options, job):
            times = f"{row.theirs:,.0f} | {row.ours:,.0f} | {row.theirs / row.ours:.2f}"
            print(f"| {row.model} | {row.tokens} | {row.cached} | {times} |", flush=True)
            if options.save:
                with options.save.open("a") as saved:
                    print(json.dumps(asdict(row)), file=saved)


if __name__ == "__main__":
    main()
