"""Runs a Tenon graph, given as apps/workloads/graph_json.h writes it, with PyTorch's own ops."""

import re
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import torch
from torch.nn import functional

Tensor = Any  # lint runs without PyTorch

DTYPES = {
    "F32": torch.float32,
    "F16": torch.float16,
    "BF16": torch.bfloat16,
    "I8": torch.int8,
    "U8": torch.uint8,
    "I32": torch.int32,
    "I64": torch.int64,
    "BOOL": torch.bool,
}
OP_CODES = (Path(__file__).parent.parent / "abi/include/tenon/op_codes.h").read_text()
ATTRIBUTES = {tag: name.lower() for name, tag in re.findall(r"TN_ATTR_(\w+) = (\d+)", OP_CODES)}


class Node:
    """A node, with its attributes as members: `axes`, `epsilon` and so on."""

    def __init__(self, fields: dict[str, Any], device: str) -> None:
        self.op: str = fields["op"]
        self.name: str = fields["name"]
        self.type: str = fields["type"]
        self.shape: list[int] = fields["shape"]
        self.inputs: list[int] = fields["inputs"]
        self.dtype = DTYPES.get(self.type, torch.float32)
        self.device = device
        lists = ("axes", "starts", "strides", "padding", "dilation", "kernel")
        for tag, value in fields["attrs"].items():
            name = ATTRIBUTES[tag]
            setattr(
                self, name, value[0] if isinstance(value, list) and name not in lists else value
            )

    def __getattr__(self, name: str) -> Any:
        return None


def offsets(shape: list[int], strides: list[int], start: int) -> Tensor:
    at = torch.tensor(start)
    for size, stride in zip(shape, strides, strict=True):
        at = at[..., None] + torch.arange(size) * stride
    return at


def sliced(n: Node, x: Tensor) -> Tensor:
    for axis, (size, start, step) in enumerate(zip(n.shape, n.starts, n.strides, strict=True)):
        if step < 0:
            x, start, step = x.flip(axis), x.shape[axis] - 1 - start, -step
        x = x[(slice(None),) * axis + (slice(start, start + size * step, step),)]
    return x


def padded(n: Node, x: Tensor) -> Tensor:
    sides = [(at, to - at - size) for at, to, size in zip(n.starts, n.shape, x.shape, strict=True)]
    return functional.pad(x, [side for pair in reversed(sides) for side in pair], value=n.value)


def position_of(pick: Callable[..., Tensor], n: Node, x: Tensor) -> Tensor:
    if not n.axes:
        return pick(x)
    rows = x.movedim(n.axes, list(range(-len(n.axes), 0))).flatten(-len(n.axes))
    return pick(rows, -1).reshape(n.shape)


def along_last(norm: Callable[..., Tensor], n: Node, x: Tensor) -> Tensor:
    return norm(x.movedim(n.axis, -1), [x.shape[n.axis]], eps=n.epsilon).movedim(-1, n.axis)


def scattered(n: Node, base: Tensor, indices: Tensor, updates: Tensor) -> Tensor:
    scatter = torch.scatter_add if n.accumulate else torch.scatter
    return scatter(base, n.axis, indices.long().expand(updates.shape), updates)


def assigned(n: Node, state: Tensor, value: Tensor) -> Tensor:
    if n.strides is None:
        return value.expand(n.shape)
    return state.put(offsets(value.shape, n.strides, n.offset), value.contiguous())


def attention(n: Node, q: Tensor, k: Tensor, v: Tensor, *rest: Tensor) -> Tensor:
    q, k, v = (x.transpose(1, 2) for x in (q, k, v))
    queries, keys = q.shape[2], k.shape[2]
    attend = partial(functional.scaled_dot_product_attention, scale=n.scale, enable_gqa=True)
    if not (rest or n.window or n.soft_cap) and (queries == keys or not n.causal):
        return attend(q, k, v, is_causal=bool(n.causal)).transpose(1, 2)

    lengths = (rest[0] if n.has_lengths else torch.tensor([keys])).view(-1, 1, 1, 1)
    if ((lengths < 0) | (lengths > keys)).any():
        raise IndexError("a length is out of range")
    key, position = torch.arange(keys), lengths - queries + torch.arange(queries)[:, None]
    hidden = (key >= lengths) | (bool(n.causal) & (key > position))
    hidden |= bool(n.window) & (key <= position - n.window)
    k, v = (x.masked_fill(key[:, None] >= lengths, 0) for x in (k, v))
    bias = rest[-1] if n.has_mask else q.new_zeros(())
    if n.soft_cap:
        scores = q @ k.repeat_interleave(q.shape[1] // k.shape[1], 1).mT * n.scale
        bias = bias + n.soft_cap * torch.tanh(scores / n.soft_cap) - scores
    return attend(q, k, v, attn_mask=torch.where(hidden, -torch.inf, bias)).transpose(1, 2)


def rope(n: Node, x: Tensor, positions: Tensor, factors: Tensor = 1) -> Tensor:
    real = torch.promote_types(x.dtype, torch.float32)
    steps = torch.arange(0, n.rotated, 2, dtype=real, device=n.device)
    angles = positions[..., None, None] * (n.scale * n.base ** (-steps / n.rotated) / factors)
    turned, axis = x[..., : n.rotated].to(real), -2 if n.halves else -1
    pairs = torch.complex(*turned.unflatten(-1, (2, -1) if n.halves else (-1, 2)).unbind(axis))
    pairs = pairs * torch.polar(torch.ones_like(angles), angles)
    turned = torch.stack([pairs.real, pairs.imag], axis).flatten(-2).to(x.dtype)
    return turned if n.rotated == x.shape[-1] else torch.cat([turned, x[..., n.rotated :]], -1)


def conv(n: Node, x: Tensor, w: Tensor) -> Tensor:
    run = functional.conv1d if x.dim() == 3 else functional.conv2d
    return run(x, w, None, n.strides, n.padding, n.dilation, n.groups)


def conv_transpose(n: Node, x: Tensor, w: Tensor) -> Tensor:
    axes = zip(n.shape[2:], x.shape[2:], w.shape[2:], n.strides, n.padding, n.dilation, strict=True)
    extra = [to - ((size - 1) * s - 2 * p + d * (k - 1) + 1) for to, size, k, s, p, d in axes]
    run = functional.conv_transpose1d if x.dim() == 3 else functional.conv_transpose2d
    return run(x, w, None, n.strides, n.padding, extra, n.groups, n.dilation)


def max_pool(n: Node, x: Tensor) -> Tensor:
    run = functional.max_pool1d if x.dim() == 3 else functional.max_pool2d
    return run(x, n.kernel, n.strides, n.padding, n.dilation)


def mean_pool(n: Node, x: Tensor) -> Tensor:
    if max(n.dilation) > 1:  # which PyTorch's own lacks
        windows = functional.unfold(x, n.kernel, n.dilation, n.padding, n.strides)
        return windows.unflatten(1, (x.shape[1], -1)).mean(2).reshape(n.shape)
    run = functional.avg_pool1d if x.dim() == 3 else functional.avg_pool2d
    return run(x, n.kernel, n.strides, n.padding)


def resize(n: Node, x: Tensor) -> Tensor:
    if n.mode == 1:
        return functional.interpolate(x, n.shape[-2:], mode="nearest")
    return functional.interpolate(x, n.shape[-2:], mode="bilinear", align_corners=n.mode == 3)


def without_attributes(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    return lambda _, *operands: function(*operands)


SAME_NAME = (
    "add sub mul div pow minimum maximum not_equal less less_equal greater greater_equal where "
    "abs neg sign floor ceil round trunc sqrt rsqrt exp log sin cos tanh erf sigmoid relu matmul"
)
OPS: dict[str, Callable[..., Tensor]] = {
    **{name: without_attributes(getattr(torch, name)) for name in SAME_NAME.split()},
    "equal": without_attributes(torch.eq),
    "gelu": without_attributes(functional.gelu),
    "silu": without_attributes(functional.silu),
    "softplus": without_attributes(functional.softplus),
    "gelu_tanh": lambda n, x: functional.gelu(x, approximate="tanh"),
    "leaky_relu": lambda n, x: functional.leaky_relu(x, n.scale),
    "scale": lambda n, x: x * n.scale + n.value if n.value else x * n.scale,
    "clamp": lambda n, x: x.clamp(n.low, n.high),
    "output": lambda n, x: x.contiguous(),
    "fill": lambda n: torch.full(n.shape, n.value, dtype=n.dtype, device=n.device),
    "arange": lambda n: torch.arange(n.shape[0], dtype=torch.float64) * n.scale + n.value,
    "reshape": lambda n, x: x.reshape(n.shape),
    "permute": lambda n, x: x.permute(n.axes),
    "slice": sliced,
    "view": lambda n, x: x.take(offsets(n.shape, n.strides, n.offset)),
    "broadcast": lambda n, x: x.expand(n.shape),
    "contiguous": lambda n, x: x.clone(memory_format=torch.contiguous_format),
    "cast": lambda n, x: x.to(n.dtype),
    "concat": lambda n, *parts: torch.cat(parts, n.axis),
    "pad": padded,
    "repeat": lambda n, x: x.repeat([a // b for a, b in zip(n.shape, x.shape, strict=True)]),
    "sum": lambda n, x: x.sum(n.axes, keepdim=True),
    "mean": lambda n, x: x.mean(n.axes, keepdim=True),
    "max": lambda n, x: x.amax(n.axes, keepdim=True),
    "min": lambda n, x: x.amin(n.axes, keepdim=True),
    "argmax": partial(position_of, torch.argmax),
    "argmin": partial(position_of, torch.argmin),
    "cumsum": lambda n, x: x.cumsum(n.axis),
    "argsort": lambda n, x: x.argsort(dim=n.axis, descending=bool(n.descending), stable=True),
    "top_k": lambda n, x: x.topk(n.shape[n.axis], n.axis).indices,
    "softmax": lambda n, x: x.softmax(n.axis),
    "log_softmax": lambda n, x: x.log_softmax(n.axis),
    "rms_norm": partial(along_last, functional.rms_norm),
    "layer_norm": partial(along_last, functional.layer_norm),
    "group_norm": lambda n, x: torch.group_norm(x, n.groups, eps=n.epsilon),
    "l2_norm": lambda n, x: functional.normalize(x, dim=n.axis, eps=n.epsilon),
    "gather": lambda n, x, i: x.index_select(n.axis, i.flatten()).reshape(n.shape),
    "gather_along": lambda n, x, i: x.gather(n.axis, i.long().expand(n.shape)),
    "scatter": scattered,
    "write_rows": lambda n, state, i, rows: state.index_copy(0, i.long(), rows),
    "assign": assigned,
    "matmul_indexed": lambda n, x, w, i: (
        functional.embedding(i, w.flatten(1)).unflatten(-1, w.shape[1:]) @ x[..., None]
    )[..., 0],
    "attention": attention,
    "rope": rope,
    "conv": conv,
    "conv_transpose": conv_transpose,
    "max_pool": max_pool,
    "mean_pool": mean_pool,
    "resize": resize,
}
