"""Checks the suite's float64 reference against PyTorch, and its block decoding against gguf.

usage: check_reference.py build/bin/dump-cases [FILTER...]
Build dump-cases first, with `cmake --build build --target dump-cases`.
"""

import json
import subprocess
import sys
from collections import Counter, defaultdict
from pathlib import Path

import gguf
import numpy as np
import torch

sys.path.insert(0, str(Path(__file__).parents[2] / "bench"))
from torch_graph import DTYPES, OPS, Node  # noqa: E402

LEAVES = ("input", "constant", "state")


def widened(x, node):
    """x as the node's type holds it: floats are rounded, and then kept in float64."""
    if not node.dtype.is_floating_point:
        return x.to(node.dtype)
    return x.float().to(node.dtype).double()


def apply(node, operands):
    """Where Tenon defines what PyTorch leaves open or refuses, the rule is spelled out here."""
    x = operands[0] if operands else None
    whole = not node.dtype.is_floating_point
    if 0 in node.shape:
        return torch.empty(node.shape)
    if node.op == "cast" and whole and node.type != "BOOL" and x.is_floating_point():
        limits = torch.iinfo(node.dtype)
        cast = x.nan_to_num(0).clamp(limits.min, min(limits.max, 2**63 - 1024)).to(node.dtype)
        return cast.masked_fill(x >= limits.max, limits.max)
    if node.op == "div" and whole:
        a, b = (operand.long() for operand in operands)
        return torch.div(a, b.masked_fill(b == 0, 1), rounding_mode="trunc") * (b != 0)
    if node.op == "top_k":
        order = x.argsort(dim=node.axis, descending=True, stable=True)
        return order.narrow(node.axis, 0, node.shape[node.axis])
    if node.op in ("argmax", "argmin") and x.dtype == torch.bool:
        operands = [x.to(torch.uint8)]
    return OPS[node.op](node, *operands)


def run(nodes, leaves):
    values, results, states = [], {}, {}
    for place, node in enumerate(nodes):
        if node.op in LEAVES:
            value = torch.from_numpy(leaves[node.name].copy()).reshape(node.shape)
        else:
            value = apply(node, [values[i] for i in node.inputs])
        assert list(value.shape) == node.shape, f"{node.op} gives {value.shape}, not {node.shape}"
        values.append(widened(value, node))
        if node.op in ("state", "write_rows", "assign"):
            states[place] = node.name if node.op == "state" else states[node.inputs[0]]
        if node.op == "output" or place in states:
            results[states.get(place, node.name)] = values[-1].double().flatten().numpy()
    return results


def check(case, arrays, counts):
    nodes = [Node(fields, "cpu") for fields in case["nodes"]]
    for node in nodes:
        if node.op == "input" and node.name in arrays["blocks"]:
            kind = gguf.GGMLQuantizationType[node.type]
            blocks = arrays["blocks"][node.name].view(np.uint8)
            theirs = gguf.dequantize(blocks.reshape(-1, gguf.GGML_QUANT_SIZES[kind][1]), kind)
            assert np.array_equal(theirs.flatten(), arrays["leaf"][node.name]), node.type
            counts[f"{node.type} inputs decoded alike"] += 1
    if any(node.op == "cast" and node.type not in DTYPES for node in nodes):
        return "skipped, since quantising has many right results"
    try:
        results = run(nodes, arrays["leaf"])
    except (IndexError, RuntimeError):
        if case["in_range"]:
            raise
        return "out of range in both"
    assert case["in_range"], "PyTorch finds no index out of range"
    for name, ours in arrays["result"].items():
        allowed = arrays["allowed"][name][0]
        np.testing.assert_allclose(ours, results[name], rtol=0, atol=allowed / 10, err_msg=name)
    return "agree"


def main():
    torch.set_num_threads(1)
    counts = Counter()
    with subprocess.Popen(sys.argv[1:], stdout=subprocess.PIPE) as dump:
        while line := dump.stdout.readline():
            case, arrays = json.loads(line), defaultdict(dict)
            for array in case["arrays"]:
                dtype = np.uint8 if array["role"] == "blocks" else np.float64
                data = np.frombuffer(dump.stdout.read(array["bytes"]), dtype)
                arrays[array["role"]][array["name"]] = data
            try:
                counts[check(case, arrays, counts)] += 1
            except (AssertionError, IndexError, RuntimeError) as error:
                counts["differ"] += 1
                print(f"{case['name']}: {' '.join(str(error).split())[:300]}")
    for what, count in counts.most_common():
        print(f"{count:6} {what}")
    sys.exit(1 if counts["differ"] or dump.returncode else 0)


if __name__ == "__main__":
    main()
