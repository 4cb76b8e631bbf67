#!/usr/bin/env python3
"""Judge imatrix, control-vector, and run-time adapters and control vectors.

The judges are hooks in transformers, NumPy's eigenvectors and PEFT. With --llama-cpp, each side
also loads the other's files. Without a folder, the model is a small random one.
"""

import copy
import tempfile
from pathlib import Path

import gguf
import numpy as np
import peft
import torch
from perplexity_vs_llama_cpp import llama_perplexity
from random_models import load, save_random_model
from running import Score, Tenon, parser, relative_error, run

MATRICES = {
    "self_attn.q_proj": "attn_q",
    "self_attn.k_proj": "attn_k",
    "self_attn.v_proj": "attn_v",
    "self_attn.o_proj": "attn_output",
    "mlp.gate_proj": "ffn_gate",
    "mlp.up_proj": "ffn_up",
    "mlp.down_proj": "ffn_down",
}
OPENINGS = [
    "Today I feel",
    "The news left everyone",
    "When she got home she was",
    "It was a day so",
]
POSITIVE = [f"{opening} wonderfully happy, and" for opening in OPENINGS]
NEGATIVE = [f"{opening} sad, and" for opening in OPENINGS]
CHUNK, CHUNKS = 128, 2


def tensors_of(path):
    return {tensor.name: tensor.data.ravel() for tensor in gguf.GGUFReader(path).tensors}


class Judge:
    def __init__(self, arguments, folder, scratch):
        self.tenon, self.score = Tenon(arguments), Score()
        self.llama_cpp, self.scratch = arguments.llama_cpp, scratch
        self.model = load(folder)
        self.layers = self.model.model.layers
        self.path = scratch / "model.gguf"
        self.tenon("convert", folder, "-o", self.path, "--type", "F32")
        self.text = Path(arguments.text)
        self.chunked = ["-m", self.path, "-f", self.text, "-c", CHUNK, "--chunks", CHUNKS]

    def ids(self, text):
        return self.tenon.json("tokenize", "-m", self.path, "-p", text)["ids"]

    def forward(self, ids, hooks=(), model=None):
        handles = [module.register_forward_hook(hook) for module, hook in hooks]
        logits = (model or self.model)(torch.tensor([ids])).logits[0].numpy()
        for handle in handles:
            handle.remove()
        return logits

    def expect(self, error, limit, text):
        self.score.check(error < limit, f"{text}: {error:.1e}")

    def imatrix(self):
        ours = self.scratch / "imatrix.gguf"
        self.tenon("imatrix", *self.chunked, "-o", ours)
        sums = {}

        def meter(name):
            def hook(_module, inputs, _output):
                sums[name] = sums.get(name, 0) + inputs[0][0].double().square().sum(0).numpy()

            return hook

        hooks = [
            (layer.get_submodule(module), meter(f"blk.{i}.{name}.weight.in_sum2"))
            for i, layer in enumerate(self.layers)
            for module, name in MATRICES.items()
        ]
        ids = self.ids(self.text.read_text()[:8000])
        for start in range(0, CHUNK * CHUNKS, CHUNK):
            self.forward(ids[start : start + CHUNK], hooks)
        found = tensors_of(ours)
        worst = max(relative_error(found[name], sums[name]) for name in sums)
        self.expect(worst, 1e-4, f"imatrix against hooks, the worst of {len(sums)} matrices")
        if not self.llama_cpp:
            return
        theirs, both = self.scratch / "theirs.gguf", self.scratch / "both.gguf"
        run(self.llama_cpp / "llama-imatrix", *self.chunked, "-o", theirs, "--no-ppl")
        other = tensors_of(theirs)
        self.score.check(other.keys() == found.keys(), "imatrix has llama-imatrix's tensors")
        worst = max(relative_error(found[name], other[name]) for name in other)
        self.expect(worst, 1e-2, "imatrix against llama-imatrix, whose cache is F16")
        self.tenon("imatrix", "--in-file", ours, "--in-file", theirs, "-o", both)
        worst = max(relative_error(v, found[k] + other[k]) for k, v in tensors_of(both).items())
        self.expect(worst, 1e-6, "--in-file of llama.cpp's file and Tenon's")
        words = ["--imatrix", both, self.path, self.scratch / "small.gguf", "Q4_0"]
        log = run(self.llama_cpp / "llama-quantize", *words)
        loaded = f"loaded {len(sums)} importance matrix entries" in log.stdout + log.stderr
        self.score.check(loaded, "llama-quantize loads Tenon's importance matrix")

    def block_outputs(self, ids):
        outputs = []
        self.forward(
            ids, [(x, lambda _m, _i, y: outputs.append(y[0].double())) for x in self.layers]
        )
        return torch.stack(outputs).numpy()

    def control_vector(self):
        files = []
        for name, prompts in ("positive", POSITIVE), ("negative", NEGATIVE):
            (self.scratch / name).write_text("\n".join(prompts) + "\n")
            files += [f"--{name}-file", self.scratch / name]
        differences = []
        for pair in zip(POSITIVE, NEGATIVE, strict=True):
            up, down = map(self.ids, pair)
            padding = self.ids(" ")[-1:] * len(up + down)
            up, down = ((ids + padding)[: max(len(up), len(down))] for ids in (up, down))
            differences.append(self.block_outputs(up) - self.block_outputs(down))
        rows = np.concatenate(differences, axis=1)[1:]
        path = self.scratch / "vector.gguf"
        for method in "mean", "pca":
            self.tenon("control-vector", "-m", self.path, *files, "-o", path, "--method", method)
            found, errors = tensors_of(path), []
            for block, layer_rows in enumerate(rows, 1):
                mean = layer_rows.mean(0)
                axis = (
                    np.linalg.eigh(layer_rows.T @ layer_rows)[1][:, -1] if method == "pca" else mean
                )
                axis = axis * np.sign(axis @ mean) / np.linalg.norm(axis)
                errors.append(relative_error(found[f"direction.{block}"], axis))
            self.expect(
                max(errors), 1e-3, f"{method} against NumPy, the worst of {len(errors)} layers"
            )

        steering = ["--control-vector-scaled", f"{path}:2"]
        _, fed, logits = self.tenon.logits(self.path, "-p", OPENINGS[1], "-n", 4, *steering)
        hooks = [
            (layer, lambda _m, _i, y, i=i: y + 2 * torch.tensor(found[f"direction.{i}"]))
            for i, layer in list(enumerate(self.layers))[1:]
        ]
        self.expect(relative_error(logits, self.forward(fed, hooks)), 1e-4, "steered logits")
        if self.llama_cpp:
            theirs = self.scratch / "theirs.gguf"
            run(self.llama_cpp / "llama-cvector-generator", "-m", self.path, *files, "-o", theirs)
            self.same_perplexity("Tenon's control vector", steering)
            self.same_perplexity("llama.cpp's control vector", ["--control-vector", theirs])

    def same_perplexity(self, label, flags):
        ours = self.tenon.json("perplexity", *self.chunked, *flags)["perplexity"]
        theirs = llama_perplexity(self.llama_cpp, *self.chunked, *flags)
        self.expect(
            abs(ours / theirs - 1), 5e-3, f"perplexity with {label}, {ours:.3f} and {theirs:.3f}"
        )

    def adapter(self, label, **settings):
        torch.manual_seed(0)
        targets = [name.split(".")[1] for name in MATRICES]
        config = peft.LoraConfig(r=4, lora_alpha=1, target_modules=targets, **settings)
        adapted = peft.get_peft_model(copy.deepcopy(self.model), config).eval()
        for parameter in adapted.parameters():
            if parameter.requires_grad:
                parameter.add_(0.05 * torch.randn_like(parameter))
        adapted.save_pretrained(self.scratch / label)
        flags = ["--lora", self.scratch / label]
        _, fed, logits = self.tenon.logits(self.path, "-p", OPENINGS[1], "-n", 4, *flags)
        change = relative_error(self.forward(fed), logits)
        error = relative_error(logits, self.forward(fed, model=adapted))
        self.expect(
            error, min(1e-4, change / 100), f"{label} against PEFT, changing logits by {change:.2f}"
        )


def main():
    options = parser(__doc__)
    options.add_argument("--llama-cpp", type=Path, help="its folder of programs")
    options.add_argument("--text", required=True)
    options.add_argument("folder", nargs="?", type=Path, help="a llama or qwen that adds no BOS")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        scratch = Path(name)
        folder = arguments.folder or save_random_model("llama", scratch / "llama")
        judge = Judge(arguments, folder, scratch)
        judge.imatrix()
        judge.control_vector()
        judge.adapter("an adapter")
        saved = ["lm_head", "input_layernorm"]
        judge.adapter("rsLoRA with saved modules", use_rslora=True, modules_to_save=saved)
    judge.score.finish()


if __name__ == "__main__":
    main()
