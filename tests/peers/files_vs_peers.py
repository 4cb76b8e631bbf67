#!/usr/bin/env python3
"""Judge convert, quantize and lora-merge by transformers, PEFT, the gguf package and llama.cpp."""

import copy
import tempfile
from pathlib import Path

import gguf
import numpy as np
import peft
import torch
from perplexity_vs_llama_cpp import llama_perplexity
from random_models import SETTINGS, load, save_random_model
from running import Score, Tenon, parser, relative_error, run

MIXES = [
    "Q8_0",
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q4_K_S",
    "Q4_K_M",
    "Q5_K_S",
    "Q5_K_M",
    "Q6_K",
    "F16",
    "BF16",
]
FORMATS = [
    "Q4_0",
    "Q4_1",
    "Q5_0",
    "Q5_1",
    "Q8_0",
    "Q2_K",
    "Q3_K",
    "Q4_K",
    "Q5_K",
    "Q6_K",
    "IQ4_NL",
    "IQ4_XS",
    "MXFP4",
]
CHUNK = 64
WIDE = {"hidden_size": 256, "intermediate_size": 320, "num_hidden_layers": 16}
SETTINGS["llama-wide"] = ("llama", {**SETTINGS["llama"][1], **WIDE})
SETTINGS["gpt2-wide"] = ("gpt2", {**SETTINGS["gpt2"][1], "n_embd": 256, "n_layer": 8})
ADAPTERS = {
    "llama": {"target_modules": ["q_proj", "k_proj", "down_proj", "embed_tokens", "lm_head"]},
    "llama-biased": {"target_modules": "all-linear", "bias": "all", "use_rslora": True},
    "qwen2": {
        "target_modules": "all-linear",
        "rank_pattern": {"v_proj": 2},
        "alpha_pattern": {r"layers\.1\.mlp\..*": 3},
    },
    "qwen3": {"target_modules": ["q_proj"], "modules_to_save": ["lm_head", "input_layernorm"]},
    "gpt2": {"target_modules": ["c_attn", "c_proj"], "modules_to_save": ["c_fc"]},
}


def values_of(path):
    tensors = gguf.GGUFReader(path).tensors
    return {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in tensors}


def types_of(path):
    reader = gguf.GGUFReader(path)
    types = {tensor.name: tensor.tensor_type for tensor in reader.tensors}
    return {**types, "file": reader.fields["general.file_type"].contents()}


class Judge:
    def __init__(self, arguments, scratch):
        self.tenon, self.score = Tenon(arguments), Score()
        self.llama_cpp, self.text, self.scratch = arguments.llama_cpp, arguments.text, scratch

    def converted(self, name):
        folder = save_random_model(name, self.scratch / name)
        self.tenon("convert", folder, "-o", folder / "model.gguf")
        return load(folder), folder / "model.gguf"

    def llama_cpp_agrees(self, label, model, path):
        ids = self.tenon.json("tokenize", "-m", path, "-f", self.text)["ids"][:CHUNK]
        logits = model(torch.tensor([ids])).logits[0, CHUNK // 2 : -1]
        loss = torch.nn.functional.cross_entropy(logits, torch.tensor(ids[CHUNK // 2 + 1 :]))
        words = ["-m", path, "-f", self.text, "-c", CHUNK, "--chunks", 1]
        theirs, expected = llama_perplexity(self.llama_cpp, *words), loss.exp().item()
        self.score.check(
            abs(theirs / expected - 1) < 5e-3,
            f"{label}: perplexity {theirs:.2f} in llama.cpp, {expected:.2f} in transformers",
        )

    def convert(self, name):
        self.llama_cpp_agrees(f"convert {name}", *self.converted(name))

    def shards(self):
        model, path = self.converted("llama")
        folder = self.scratch / "shards"
        model.save_pretrained(folder, max_shard_size="200KB")
        (folder / "tokenizer.json").write_bytes((path.parent / "tokenizer.json").read_bytes())
        report = self.tenon.json("convert", folder, "-o", folder / "m", "--split-max-size", "1M")
        self.llama_cpp_agrees(f"{len(report['files'])} shards", model, report["files"][0])
        splitter = self.llama_cpp / "llama-gguf-split"
        run(splitter, "--split-max-tensors", 10, "--no-tensor-first-split", path, folder / "x")
        self.tenon("quantize", next(folder.glob("x-00001-*")), folder / "joined.gguf", "F32")
        self.llama_cpp_agrees("llama-gguf-split's shards, joined", model, folder / "joined.gguf")

    def merge(self, name):
        model, path = self.converted(name)
        config = peft.LoraConfig(r=4, lora_alpha=1, **ADAPTERS[name])
        adapted = peft.get_peft_model(copy.deepcopy(model), config).eval()
        for parameter in adapted.parameters():
            parameter.add_(0.1 * torch.randn_like(parameter) * parameter.requires_grad)
        adapter, ours = path.parent / "adapter", path.parent / "merged.gguf"
        adapted.save_pretrained(adapter)
        self.tenon("lora-merge", "-m", path, "--lora", adapter, "-o", ours)
        merged = adapted.merge_and_unload()
        merged.save_pretrained(path.parent)
        self.tenon("convert", path.parent, "-o", path)
        found = values_of(ours)
        worst = max(relative_error(found[key], array) for key, array in values_of(path).items())
        self.score.check(worst < 1e-6, f"lora-merge {name} against PEFT's merge: {worst:.1e}")
        self.llama_cpp_agrees(f"lora-merge {name}", merged, ours)

    def mixes(self, name):
        _, path = self.converted(name)
        ours, theirs, matrix = (self.scratch / f"{stem}.gguf" for stem in ("a", "b", "matrix"))
        words = ["-f", self.text, "-c", CHUNK, "--chunks", 2]
        run(self.llama_cpp / "llama-imatrix", "-m", path, *words, "-o", matrix)
        for flags in [], ["--imatrix", matrix]:
            for mix in MIXES:
                self.tenon("quantize", *flags, path, ours, mix)
                run(self.llama_cpp / "llama-quantize", *flags, path, theirs, mix)
                expected = types_of(theirs)
                odd = [key for key, kind in types_of(ours).items() if kind != expected[key]]
                loads = np.isfinite(llama_perplexity(self.llama_cpp, "-m", ours, *words))
                label = f"{name} {mix}{' with an importance matrix' * bool(flags)}"
                self.score.check(loads and not odd, f"{label} has llama-quantize's types {odd}")

    def formats(self):
        _, path = self.converted("gpt2-wide")
        small, back = self.scratch / "small.gguf", self.scratch / "back.gguf"
        for name in FORMATS:
            self.tenon("quantize", path, small, "F32", "--tensor-type", f"ffn_up={name}")
            self.tenon("quantize", small, back, "F32")
            found, expected = values_of(back), values_of(small)
            keys = [key for key in found if key.endswith("ffn_up.weight")]
            worst = max(relative_error(found[key], expected[key]) for key in keys)
            self.score.check(worst < 1e-7, f"{name} decodes as in the gguf package: {worst:.1e}")


def main():
    options = parser(__doc__)
    options.add_argument("--llama-cpp", type=Path, required=True, help="its folder of programs")
    options.add_argument("--text", type=Path, required=True, help="a few pages of prose")
    arguments = options.parse_args()
    with tempfile.TemporaryDirectory() as name, torch.no_grad():
        judge = Judge(arguments, Path(name))
        for model in [key for key in SETTINGS if not key.endswith("-wide")]:
            judge.convert(model)
        judge.shards()
        for model in ADAPTERS:
            judge.merge(model)
        judge.formats()
        judge.mixes("llama-wide")
        judge.mixes("gpt2-wide")
    judge.score.finish()


if __name__ == "__main__":
    main()
