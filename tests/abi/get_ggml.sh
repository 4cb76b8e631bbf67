#!/usr/bin/env bash
# Puts conda-forge's ggml, which Debian 12 lacks, where the test abi.with-ggml finds it: build-ggml.
set -euo pipefail
prefix=$(cd "$(dirname "$0")/../.." && pwd)/build-ggml

[[ ! -e $prefix/include/ggml-cpu.h ]] || exit 0
if ! command -v micromamba >/dev/null; then
  echo "There is no micromamba to fetch ggml with." >&2
  exit 1
fi
# ggml's CPU backend needs only libraries that come with the compiler.
micromamba create --yes --quiet --no-deps --prefix "$prefix" --channel conda-forge 'llama.cpp=9222=cpu*'
