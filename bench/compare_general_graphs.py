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
    """Eager, and compiled."""
    graph, shapes = GRAPHS[name]
    dtype = torch.float16 if name in ("lora-merge", "gemm-f16") else torch.float32
    inputs = [0.1 * torch.randn(shape, dtype=dtype, device="cuda") for shape in shapes]
    torch.backends.cuda.matmul.allow_tf32 = name == "gemm-tf32"
    forms = (graph, torch.compile(graph))
    return [median_us(partial(run_and_wait, form, inputs), seconds) for form in forms]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("program", help="the path of tenon")
    command = [parser.parse_args().program, "bench", "--graphs", "--device", "cuda", "--json"]
    rows = json.loads(subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout)
    print(f"{'graph':12}{'Tenon us':>10}{'GB/s':>8}{'eager us':>10}{'compiled':>10}{'ratio':>8}")
    for row in rows:
        ours, (eager, compiled) = row["median_us"], torch_times(row["name"], SECONDS_FOR_EACH)
        figures = f"{ours:10.1f}{row['gb_per_s']:8.0f}{eager:10.1f}{compiled:10.1f}"
        print(f"{row['name']:12}{figures}{min(eager, compiled) / ours:8.2f}", flush=True)


if __name__ == "__main__":
    main()
