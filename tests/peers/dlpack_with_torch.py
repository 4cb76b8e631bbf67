"""Sends PyTorch tensors through a Tenon plan and back, without a copy and on PyTorch's stream."""

import argparse
import ctypes
from ctypes import byref, c_char_p, c_double, c_int64, c_void_p, py_object, pythonapi

import torch
from c_api import Library
from running import Score

F32 = 1
ROWS, COLUMNS = 300, 64
# A capsule keeps pointers to its names.
FRESH, USED = b"dltensor_versioned", b"used_dltensor_versioned"
pythonapi.PyCapsule_GetPointer.restype = c_void_p
pythonapi.PyCapsule_New.restype = py_object


class Binding(ctypes.Structure):
    _fields_ = (("name", c_char_p), ("tensor", c_void_p), ("value", c_int64))


class Exchange(Library):
    def borrow(self, device, tensor):
        """No stream is named to PyTorch, since the plan runs on the one that made the tensor."""
        capsule = py_object(
            tensor.__dlpack__(stream=-1 if tensor.is_cuda else None, max_version=(1, 0))
        )
        managed = c_void_p(pythonapi.PyCapsule_GetPointer(capsule, FRESH))
        ours = self.make("tensor_from_dlpack", device, managed)
        pythonapi.PyCapsule_SetName(capsule, USED)
        return ours

    def lend(self, tensor, stream):
        managed = self.make("tensor_to_dlpack", tensor, stream)
        return torch.from_dlpack(pythonapi.PyCapsule_New(managed, FRESH, None))


def build_plan(tn, device):
    graph = tn.make("graph_create")
    x = tn.value("graph_input", graph, b"x", F32, 2, (c_int64 * 2)(ROWS, COLUMNS))
    y = tn.value("softmax", tn.value("scale", x, c_double(0.5)), -1)
    tn.call("graph_output", graph, b"y", y)
    return tn.make("plan_create", graph, byref(device), 1, None)


def check_round_trip(tn, score, where):
    device = tn.make("device_open", None, where.encode(), None)
    plan = build_plan(tn, device)
    on_gpu = where != "cpu"

    def run(x, y):
        native = c_void_p(torch.cuda.current_stream().cuda_stream) if on_gpu else None
        stream = tn.make("cuda_stream_wrap", device, native, None, None) if on_gpu else None
        ours = [tn.borrow(device, tensor) for tensor in (x, y)]
        bindings = (Binding * 2)(Binding(b"x", ours[0]), Binding(b"y", ours[1]))
        tn.call("plan_run", plan, bindings, 2, stream)
        back = [tn.lend(tensor, stream) for tensor in ours]
        for tensor in ours:
            tn.functions.tn_tensor_release(tensor)
        tn.functions.tn_stream_release(stream)
        return back

    def check(name, x, y):
        error = (y.double() - torch.softmax(x.double() / 2, -1)).abs().max().item()
        score.check(error < 1e-6, f"{where}, {name}: largest error {error:.1e}")

    for name, source in [
        ("contiguous", torch.randn(ROWS, COLUMNS, device=where)),
        ("transposed", torch.randn(COLUMNS, ROWS, device=where).T),
        ("sliced", torch.randn(ROWS + 1, COLUMNS + 3, device=where)[1:, 3:]),
    ]:
        y = torch.empty(ROWS, COLUMNS, device=where)
        run(source, y)  # compiles what it needs, so that the next run is queued at once
        if on_gpu:
            torch.cuda._sleep(100_000_000)
        source.mul_(3)
        x_back, y_back = run(source, y)
        same = (x_back.data_ptr(), y_back.data_ptr()) == (source.data_ptr(), y.data_ptr())
        score.check(same and x_back.stride() == source.stride(), f"{where}, {name}: same pointers")
        check(name, source, y_back)

    if on_gpu:
        x = torch.zeros(ROWS, COLUMNS, device=where)
        captured = torch.cuda.CUDAGraph()
        with torch.cuda.graph(captured):
            result = run(x + 1, y)[1] * 1
        x.normal_()
        captured.replay()
        check("inside PyTorch's capture", x + 1, result)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--library", default="build/lib/libtenon.so.1")
    tn, score = Exchange(parser.parse_args().library), Score()
    check_round_trip(tn, score, "cpu")
    if torch.cuda.is_available():
        with torch.cuda.stream(torch.cuda.Stream()):
            check_round_trip(tn, score, "cuda:0")
    score.finish()


if __name__ == "__main__":
    main()
