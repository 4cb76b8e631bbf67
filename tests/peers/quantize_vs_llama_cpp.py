#!/usr/bin/env python3
"""Compare the KL divergence of quantize's files with that of llama-quantize's, on a real model."""

import tempfile
from pathlib import Path

from running import Score, Tenon, parser, run

MARGIN = 1.03


def main():
    options = parser(__doc__)
    options.add_argument("--llama-cpp", type=Path, required=True, help="its folder of programs")
    options.add_argument("--text", required=True)
    options.add_argument("--imatrix", required=True, help="made from another text")
    options.add_argument("--chunks", default=8)
    options.add_argument("--types", default="Q4_0,Q4_K_M,Q5_K_M,Q6_K,Q8_0")
    options.add_argument("model", help="a GGUF file that is not quantised")
    arguments = options.parse_args()
    tenon, score = Tenon(arguments), Score()
    chunks = ["-f", arguments.text, "--chunks", arguments.chunks, "--kl-model", arguments.model]
    with tempfile.TemporaryDirectory() as scratch:
        path = Path(scratch) / "small.gguf"
        for mix in arguments.types.split(","):
            for flags in [], ["--imatrix", arguments.imatrix]:
                words = [*flags, arguments.model, path, mix]
                tenon("quantize", *words)
                ours = tenon.json("perplexity", "-m", path, *chunks)["kl_divergence"]
                path.unlink()
                run(arguments.llama_cpp / "llama-quantize", *words)
                theirs = tenon.json("perplexity", "-m", path, *chunks)["kl_divergence"]
                path.unlink()
                label = f"{mix}{' with the importance matrix' * bool(flags)}"
                figures = f"{ours:.5f} against {theirs:.5f} ({ours / theirs:.2f})"
                score.check(ours <= MARGIN * theirs, f"{label}: {figures}")
    score.finish()


if __name__ == "__main__":
    main()
