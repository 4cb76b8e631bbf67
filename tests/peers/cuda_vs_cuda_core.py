"""Checks Tenon's facts about each GPU against cuda.core's, and times cuda.core's calls.

The times are for comparison with those of bench-cuda-calls, on the same machine.
"""

import ctypes
import json
import os
import statistics
import time

from c_api import Library
from cuda.bindings import driver
from cuda.core import Device, LaunchConfig, Program, ProgramOptions, launch
from numpy import float32, int32
from running import Score, parser, run

SAXPY = """
extern "C" __global__ void saxpy(int n, float a, const float* x, float* y) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) y[i] += a * x[i];
}"""


class Source(ctypes.Structure):
    _fields_ = (
        ("size", ctypes.c_uint32),
        ("language", ctypes.c_int32),
        ("text", ctypes.c_char_p),
        ("rest", ctypes.c_uint64 * 4),
    )


def check_facts(score, ours, theirs):
    system = theirs.to_system_device()
    for key, expected in {
        "name": theirs.name,
        "uuid": theirs.uuid,
        "arch": f"sm_{theirs.arch}",
        "sm_count": theirs.properties.multiprocessor_count,
        "memory_bytes": driver.cuDeviceTotalMem(theirs.device_id)[1],
    }.items():
        score.check(ours[key] == expected, f"{key}: {ours[key]} and {expected}")
    score.check(ours["pci_bus_id"] == theirs.pci_bus_id, f"PCI bus {theirs.pci_bus_id}")
    free = system.memory_info.free
    score.check(abs(ours["free_bytes"] - free) < 64 << 20, f"free: {ours['free_bytes']} and {free}")

    # cuda.core names most attributes as the driver does.
    shared = [name for name in ours["attributes"] if hasattr(type(theirs.properties), name)]
    differing = [n for n in shared if ours["attributes"][n] != getattr(theirs.properties, n)]
    score.check(len(shared) > 100 and not differing, f"{len(shared)} attributes; off: {differing}")


def median_microseconds(call, wait, rounds=101, calls=200):
    times = []
    for _ in range(rounds):
        wait()
        start = time.perf_counter()
        for _ in range(calls):
            call()
        times.append((time.perf_counter() - start) / calls * 1e6)
    return statistics.median(times)


def time_calls(device, tn):
    device.set_current()
    stream = device.create_stream()

    def build():
        options = ProgramOptions(arch=f"sm_{device.arch}", no_cache=True)
        return Program(SAXPY, "c++", options).compile("cubin")

    kernel = build().get_kernel("saxpy")
    buffer = device.allocate(1024, stream=stream)
    config, n, a = LaunchConfig(grid=1, block=32), int32(0), float32(2)
    for name, call in [
        ("launch a kernel", lambda: launch(stream, config, kernel, n, a, buffer, buffer)),
        ("allocate and free 1 MiB", lambda: device.allocate(1 << 20, stream=stream).close()),
        ("create, record and free an event", stream.record),
    ]:
        print(f"cuda.core: {name:34} {median_microseconds(call, stream.sync):10.3f} us")

    # Both in turns and in one process, since they spend their time in the same NVRTC.
    source = Source(ctypes.sizeof(Source), 0, SAXPY.encode())
    program = tn.make("cuda_program_create", None, ctypes.byref(source))

    def build_ours():
        tn.functions.tn_cuda_code_release(tn.make("cuda_program_compile", program, None))

    os.environ["TENON_CACHE_MB"] = "0"
    times = {build: [], build_ours: []}
    for call in [build, build_ours, build_ours, build] * 16:
        times[call].append(median_microseconds(call, stream.sync, 1, 1))
    theirs, ours = (statistics.median(each) / 1000 for each in times.values())
    print(f"compile a small kernel: cuda.core {theirs:.2f} ms, Tenon {ours:.2f} ms")


def main():
    options = parser(__doc__)
    options.add_argument("--library", default="build/lib/libtenon.so.1")
    arguments = options.parse_args()
    listed = json.loads(run(arguments.tenon, "devices", "-v", "--json").stdout)["devices"]
    gpus = [device for device in listed if device["backend"] == "cuda"]
    score = Score()
    score.check(len(gpus) == len(Device.get_all_devices()), f"{len(gpus)} GPUs")
    for ours, theirs in zip(gpus, Device.get_all_devices(), strict=True):
        check_facts(score, ours, theirs)
    time_calls(Device(0), Library(arguments.library))
    score.finish()


if __name__ == "__main__":
    main()
