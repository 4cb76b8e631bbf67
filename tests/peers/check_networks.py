"""Checks the example networks against PyTorch (eager, F32), in result and in time."""

import argparse
import statistics
import tempfile
import time
from pathlib import Path

import numpy as np
import torch
from running import Score, run
from safetensors.torch import load_file
from torch.nn import functional
from transformers import BertConfig, BertModel


def resnet18(weights, x):
    def conv_norm(x, conv, norm, stride):
        filters = weights[f"{conv}.weight"]
        x = functional.conv2d(x, filters, None, stride, filters.shape[-1] // 2)
        parts = ("running_mean", "running_var", "weight", "bias")
        return functional.batch_norm(x, *(weights[f"{norm}.{part}"] for part in parts))

    x = functional.max_pool2d(conv_norm(x, "conv1", "bn1", 2).relu_(), 3, 2, 1)
    for stage in range(1, 5):
        for block in range(2):
            name, stride = f"layer{stage}.{block}.", 2 if stage > 1 and block == 0 else 1
            y = conv_norm(x, name + "conv1", name + "bn1", stride).relu_()
            if stride == 2:
                x = conv_norm(x, name + "downsample.0", name + "downsample.1", 2)
            x = conv_norm(y, name + "conv2", name + "bn2", 1).add_(x).relu_()
    return functional.linear(x.mean((2, 3)), weights["fc.weight"], weights["fc.bias"])


def resnet_batch(folder, count, device, scratch):
    """Gives the program's arguments, and the same work as a function."""
    weights = {name: x.to(device) for name, x in load_file(folder / "model.safetensors").items()}
    pixels = functional.interpolate(torch.rand(count, 3, 12, 16), (240, 320), mode="bicubic")
    pixels = (pixels.clamp(0, 1) * 255).byte()
    paths = [scratch / f"{i}.ppm" for i in range(count)]
    for path, image in zip(paths, pixels, strict=True):
        path.write_bytes(b"P6 320 240 255\n" + image.permute(1, 2, 0).numpy().tobytes())
    x = functional.interpolate(pixels[..., 6:234, 46:274].float(), 224, mode="bilinear") / 255
    mean, deviation = torch.tensor([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])[..., None, None]
    x = ((x - mean) / deviation).to(device)
    return paths, lambda: resnet18(weights, x)


def minilm_batch(folder, count, device, _scratch):
    model = BertModel(BertConfig.from_pretrained(folder), add_pooling_layer=False)
    missing = model.load_state_dict(load_file(folder / "model.safetensors"), False).missing_keys
    assert not missing, missing
    model.eval().to(device)
    ids = torch.randint(1000, 30000, (count, 64))
    lengths = 64 - torch.arange(count) % 8
    words = [",".join(map(str, row[:n].tolist())) for row, n in zip(ids, lengths, strict=True)]
    ids, real = ids.to(device), (torch.arange(64) < lengths[:, None]).to(device)
    return words, lambda: functional.normalize((model(ids, real)[0] * real[..., None]).sum(1))


def median_ms(work, device):
    times = []
    while len(times) < 3 or sum(times) < 0.5:
        start = time.perf_counter()
        work()
        if device == "cuda":
            torch.cuda.synchronize()
        times.append(time.perf_counter() - start)
    return statistics.median(times) * 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--resnet18", type=Path, help="the folder of timm/resnet18.a1_in1k")
    parser.add_argument("--minilm", type=Path, help="the folder of all-MiniLM-L6-v2")
    parser.add_argument("--bin", type=Path, default=Path("build/bin"))
    parser.add_argument("--device", choices=["cpu", "cuda"], default="cpu")
    args = parser.parse_args()
    if not (args.resnet18 or args.minilm):
        parser.error("give --resnet18, --minilm or both")
    torch.manual_seed(0)
    torch.backends.cudnn.allow_tf32 = False
    score = Score()
    for name, batch in (("resnet18", resnet_batch), ("minilm", minilm_batch)):
        folder = getattr(args, name)
        for count in (1, 32) if folder else ():
            with tempfile.TemporaryDirectory() as scratch, torch.inference_mode():
                items, work = batch(folder, count, args.device, Path(scratch))
                program = (args.bin / f"example-{name}", "--device", args.device, "--time")
                done = run(*program, folder / "model.safetensors", *items)
                ours = np.loadtxt([line.split(":")[-1] for line in done.stdout.splitlines()])
                error = np.abs(ours - work().cpu().numpy()).max()
                own, theirs = float(done.stderr.split()[0]), median_ms(work, args.device)
            times = f"{own:.2f} ms, PyTorch {theirs:.2f} ms, ratio {theirs / own:.2f}"
            score.check(error < 1e-4, f"{name}, batch {count}: off by {error:.1e}; {times}")
    score.finish()


if __name__ == "__main__":
    main()
