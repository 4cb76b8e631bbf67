#!/usr/bin/env python3
"""Compare Tenon's F32 logits and greedy tokens with those of transformers.

Checks the Hugging Face folders that are named, or without any, small random models of each
architecture. Needs torch and transformers, and no network.
"""

import tempfile
from pathlib import Path

import torch
from random_models import SETTINGS, load, save_random_model
from running import Score, Tenon, parser, relative_error

PROMPT = "The old lighthouse keeper had not spoken to anyone for 12 days, and when the boat came"
TOKENS = 32


@torch.no_grad()
def compare(tenon, score, folder, scratch):
    path = scratch / "model.gguf"
    tenon("convert", folder, "-o", path, "--type", "F32")
    greedy = ["-p", PROMPT, "-n", TOKENS, "--temp", 0]
    report, fed, logits = tenon.logits(path, *greedy)
    expected = load(folder)(torch.tensor([fed])).logits[0].numpy()
    error = relative_error(logits, expected)
    score.check(
        error < 1e-4, f"{folder.name}: relative error of {len(fed)} rows of logits {error:.1e}"
    )

    # If each token is transformers' choice after those before it, so is the whole text.
    choices = expected[-TOKENS:].argmax(-1).tolist()
    plain = tenon.json("generate", "-m", path, "--ignore-eos", *greedy)
    same = plain["ids"] == report["ids"] == choices
    score.check(same, f"{folder.name}: the same {TOKENS} greedy tokens: {plain['text'][:50]!a}")


def main():
    options = parser(__doc__)
    options.add_argument("folders", nargs="*", type=Path)
    arguments = options.parse_args()
    score = Score()
    with tempfile.TemporaryDirectory() as name:
        scratch = Path(name)
        random = (save_random_model(kind, scratch / kind) for kind in SETTINGS)
        for folder in arguments.folders or random:
            try:
                compare(Tenon(arguments), score, folder, scratch)
            except RuntimeError as error:
                score.check(False, f"{folder.name}: {error}")
    score.finish()


if __name__ == "__main__":
    main()
