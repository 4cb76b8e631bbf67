"""What the checks of the model commands share: running `tenon`, and keeping the score."""

import argparse
import json
import subprocess
import sys
from pathlib import Path

import numpy as np


def parser(description):
    result = argparse.ArgumentParser(description=description)
    result.add_argument("--tenon", default="build/bin/tenon", help="the program to check")
    result.add_argument("--device", default="cpu")
    result.add_argument("--device-options", default="")
    return result


def run(*words):
    done = subprocess.run(
        list(map(str, words)),
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
    )
    if done.returncode != 0:
        raise RuntimeError(f"{' '.join(done.args)} exited with {done.returncode}:\n{done.stderr}")
    return done


class Tenon:
    def __init__(self, arguments):
        self.program = arguments.tenon
        self.shared = ["--device", arguments.device, "--device-options", arguments.device_options]

    def __call__(self, *words):
        return run(self.program, *words, *self.shared).stdout

    def json(self, *words):
        return json.loads(self(*words, "--json"))

    def logits(self, model, *words):
        """What `generate` reports, the tokens that it fed to the model, and their logits."""
        path = Path(model).with_suffix(".logits")
        report = self.json("generate", "-m", model, "--ignore-eos", "--save-logits", path, *words)
        (shape,) = [tensor["shape"] for tensor in self.json("inspect", path)["tensors"]]
        # The one tensor ends the file, but for padding to 32 bytes.
        count = shape[0] * shape[1]
        offset = (path.stat().st_size - 4 * count) // 32 * 32
        fed = report["prompt_ids"] + report["ids"][:-1]
        return (
            report,
            fed,
            np.fromfile(path, np.float32, count, offset=offset).reshape(len(fed), -1),
        )


def relative_error(actual, expected):
    expected = np.asarray(expected, np.float64)
    return float(np.linalg.norm(actual - expected) / np.linalg.norm(expected))


class Score:
    def __init__(self):
        self.failures = 0

    def check(self, passed, text):
        print("ok    " if passed else "FAILED", text, flush=True)
        self.failures += not passed

    def finish(self):
        sys.exit(f"{self.failures} checks failed" if self.failures else 0)
