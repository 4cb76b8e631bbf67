"""Times the graphs of `tenon bench --graphs` on a GPU, beside eager and compiled PyTorch."""

import argparse
import json
import subprocess
from collections.abc import Callable
from functools import partial

import torch
from compare_torch import median_us
from torch.nn import functional
from torch_graph import Tensor

SECONDS_FOR_EACH = 0.25  # as Tenon's, since a GPU slows down under a long load

Graph = Callable[..., Tensor]


def power_iteration(matrix: Tensor, vector: Tensor) -> Tensor:
    for _ in range(20):
        vector = matrix @ vector
        vector = vector / vector.square().sum().sqrt()
    return vector


def chain(x: Tensor, y: Tensor, bias: Tensor) -> Tensor:
    return (functional.silu(0.5 * x + bias) * y + x).half()


WIDE, SQUARE = (8192, 4096), (4096, 4096)
GRAPHS: dict[str, tuple[Graph, list[tuple[int, ...]]]] = {
    "tiny-add": (lambda a, b: a + b, [(4, 4), (4, 4)]),
    "lora-merge": (
        lambda w, b, a: w.addmm(b, a, alpha=0.5),
        [(14336, 4096), (14336, 64), (64, 4096)],
    ),
    "imatrix": (lambda x: x.square().sum(0), [(2048, 14336)]),
    "power-iter": (power_iteration, [SQUARE, (4096,)]),
    "chain": (chain, [WIDE, WIDE, (4096,)]),
    "transpose": (lambda x: x.T.contiguous(), [WIDE]),
    "softmax": (lambda x: x.softmax(1), [WIDE]),
    "gemm-f16": (lambda a, b: a @ b.T, [SQUARE, SQUARE]),
    "gemm-f32": (lambda a, b: a @ b.T, [SQUARE, SQUARE]),
    "gemm-tf32": (lambda a, b: a @ b.T, [SQUARE, SQUARE]),
}


def run_and_wait(graph: Graph, inputs: list[Tensor]) -> None:
    graph(*inputs)
    torch.cuda.synchronize()


def torch_times(name: str, seconds: float) -> list[float]:
    """Eager, compiled, and compiled to a CUDA graph that reads the inputs in place."""
    graph, shapes = GRAPHS[name]
    dtype = torch.float16 if name in ("lora-merge", "gemm-f16") else torch.float32
    inputs = [0.1 * torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
    torch.backends.cuda.matmul.allow_tf32 = name == "gemm-tf32"
    for tensor in inputs:
        torch._dynamo.mark_static_address(tensor)
    times = []
    for form in (graph, torch.compile(graph), torch.compile(graph, mode="reduce-overhead")):
        for _ in range(3):  # to compile, and to record
            run_and_wait(form, inputs)
        times.append(median_us(partial(run_and_wait, form, inputs), seconds))
    return times


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of tenon")
    command = [parser.parse_args().program, "bench", "--graphs", "--device", "cuda", "--json"]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    titles = ("Tenon us", "eager", "compiled", "replayed", "ratio", "GB/s")
    print(f"{'graph':12}" + "".join(f"{title:>10}" for title in titles))
    for row in rows:
        ours, theirs = row["median_us"], torch_times(row["name"], SECONDS_FOR_EACH)
        times = "".join(f"{time:10.1f}" for time in (ours, *theirs))
        ratio = min(theirs) / ours
        print(f"{row['name']:12}{times}{ratio:10.2f}{row['gb_per_s']:10.0f}", flush=True)


if __name__ == "__main__":
    main()
