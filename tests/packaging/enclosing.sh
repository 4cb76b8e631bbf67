#!/usr/bin/env bash
# A project that takes Tenon in through FetchContent gets the libraries and plugins, and no more.
# shellcheck source=tests/packaging/support.sh
source "$(dirname "$0")/support.sh"
command -v ninja >/dev/null || skip "there is no ninja"
unset CFLAGS CXXFLAGS CMAKE_BUILD_TYPE CMAKE_EXPORT_COMPILE_COMMANDS

"$CMAKE" -S "$here/enclosing" -B . -G Ninja >/dev/null
[[ ! -e compile_commands.json ]]
"${CMAKE%/*}/ctest" --show-only | grep -x 'Total Tests: 0'
[[ $(ninja -t targets all) != *tenon-cli* ]]

# The app alone brings an optimised CPU plugin with it, and gets no flag but the headers' folder.
ninja -t commands app >steps
grep -q -- '-o [^ ]*/lib/tenon/backends1/libtenon-cpu.so' steps
grep -q -- '-O3 .* -c .*/kernels/dense.cpp' steps
grep -E -- "^[^ ]+ +-I[^ ]*/abi/include +-MD .* -c .*/open_device.c" steps

# The shipped plugins take minutes to compile, so the project's own stands in for them.
"$CMAKE" . -DCMAKE_BUILD_TYPE=None -DTENON_CPU=OFF -DTENON_CUDA=OFF >/dev/null
ninja -j 2 app tenon-example >/dev/null
./app example
