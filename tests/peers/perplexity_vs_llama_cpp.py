#!/usr/bin/env python3
"""Compare Tenon's perplexity with llama.cpp's, on what llama-quantize makes of a model."""

import re
import tempfile
from pathlib import Path

from running import Score, Tenon, parser, run


def llama_perplexity(programs, *words):
    # It sometimes exits before its logging thread has printed the result.
    for _ in range(3):
        done = run(programs / "llama-perplexity", *words)
        if found := re.search(r"Final estimate: PPL = ([\d.]+)", done.stdout + done.stderr):
            return float(found[1])
    raise RuntimeError(f"llama-perplexity gave no result:\n{done.stderr}")


def main():
    options = parser(__doc__)
    options.add_argument("--llama-cpp", type=Path, required=True, help="its folder of programs")
    options.add_argument("--text", required=True)
    options.add_argument("--chunks", default=4)
    options.add_argument("--types", default="Q8_0,Q4_0,Q4_K_M,Q5_K_M")
    options.add_argument("folder", type=Path, help="a Hugging Face model")
    arguments = options.parse_args()
    tenon, score = Tenon(arguments), Score()
    with tempfile.TemporaryDirectory() as scratch:
        full, small = Path(scratch, "full.gguf"), Path(scratch, "small.gguf")
        tenon("convert", arguments.folder, "-o", full, "--type", "F16")
        words = ["-m", small, "-f", arguments.text, "-c", 512, "--chunks", arguments.chunks]
        for kind in arguments.types.split(","):
            run(arguments.llama_cpp / "llama-quantize", full, small, kind)
            ours = tenon.json("perplexity", *words)["perplexity"]
            theirs = llama_perplexity(arguments.llama_cpp, *words)
            gap = ours / theirs - 1
            score.check(
                abs(gap) < 0.01, f"{kind}: Tenon {ours:.3f}, llama.cpp {theirs:.3f} ({gap:+.2%})"
            )
    score.finish()


if __name__ == "__main__":
    main()
