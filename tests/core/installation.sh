#!/usr/bin/env bash
# installation.sh SOURCE BUILD CMAKE CC CFLAGS: installs Tenon, moves the prefix, and then builds and
# runs a plugin and two apps with nothing but what was installed.
set -euo pipefail
source=$1 build=$2 cmake=$3
export CC=$4 CFLAGS=$5
unset TENON_PLUGIN_PATH LD_LIBRARY_PATH DESTDIR
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for part in abi core plugins/cpu formats; do
  "$cmake" --install "$build/$part" --prefix "$work/first" >/dev/null
done
prefix=$work/moved
mv "$work/first" "$prefix"

"$cmake" -S "$source/examples/plugin" -B "$work/plugin" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
"$cmake" --build "$work/plugin"
"$cmake" --install "$work/plugin"

mkdir "$work/app"
cat >"$work/app/CMakeLists.txt" <<END
cmake_minimum_required(VERSION 3.25)
project(App C)
find_package(Tenon REQUIRED)
add_executable(two-devices "$source/examples/two_devices.c")
target_link_libraries(two-devices Tenon::tenon)
END
"$cmake" -S "$work/app" -B "$work/app/build" -DCMAKE_PREFIX_PATH="$prefix" >/dev/null
"$cmake" --build "$work/app/build"

PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name tenon.pc)")
export PKG_CONFIG_PATH
read -ra flags <<<"$CFLAGS $(pkg-config --cflags --libs tenon)"
"$CC" "$source/examples/softmax.c" "${flags[@]}" -o "$work/softmax"

cd /
"$work/app/build/two-devices" | grep 'part 2 on example:0'
LD_LIBRARY_PATH=$(pkg-config --variable=libdir tenon) "$work/softmax"
