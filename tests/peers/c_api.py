"""Calls Tenon's C API through ctypes."""

import ctypes
from ctypes import byref, c_char_p, c_void_p


class Library:
    def __init__(self, path):
        self.functions = ctypes.CDLL(path)
        self.functions.tn_last_error.restype = c_char_p

    def call(self, name, *arguments):
        if self.functions[f"tn_{name}"](*arguments) != 0:
            raise RuntimeError(self.functions.tn_last_error().decode())

    def make(self, name, *arguments):
        made = c_void_p()
        self.call(name, *arguments, byref(made))
        return made

    def value(self, name, *arguments):
        function = self.functions[f"tn_{name}"]
        function.restype = c_void_p
        return c_void_p(function(*arguments))
