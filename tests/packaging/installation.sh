#!/usr/bin/env bash
# installation.sh BUILD: installs Tenon, moves the prefix, and uses nothing but what was installed.
# shellcheck source=tests/packaging/support.sh
source "$(dirname "$0")/support.sh"
build=$1 prefix=$work/moved

for part in abi core formats apps; do
  "$CMAKE" --install "$build/$part" --prefix "$work/first" >/dev/null
done
mv first "$prefix"
export CMAKE_PREFIX_PATH=$prefix

# Building needs no plugin.
"$CMAKE" -S "$here/finding" -B apps >/dev/null
"$CMAKE" --build apps
PKG_CONFIG_PATH=$(dirname "$(find "$prefix" -name tenon.pc)")
export PKG_CONFIG_PATH
read -ra flags <<<"$CFLAGS $(pkg-config --cflags --libs tenon)"
"$CC" "$source/examples/softmax.c" "${flags[@]}" -o softmax
read -ra flags <<<"$CFLAGS $(pkg-config --cflags --libs tenon-formats)"
"$CC" "$here/finding/open_file.c" "${flags[@]}" -o open-file

"$CMAKE" -S "$source/examples/plugin" -B plugin >/dev/null
"$CMAKE" --build plugin
"$CMAKE" --install plugin
[[ $(nm --dynamic --defined-only --format=just-symbols plugin/libtenon-example.so) == tn_plugin_open ]]
[[ -f $(pkg-config --variable=plugindir tenon)/libtenon-example.so ]]
"$CMAKE" --install "$build/plugins/cpu" --prefix "$prefix" >/dev/null

apps/two-devices | grep 'part 2 on example:0'
apps/open-file
libraries=$(pkg-config --variable=libdir tenon)
LD_LIBRARY_PATH=$libraries ./softmax
LD_LIBRARY_PATH=$libraries ./open-file
"$prefix/bin/tenon" devices | grep -F "$prefix/" | grep libtenon-cpu.so

cd "$prefix/share"
ls man/man1/tenon.1 bash-completion/completions/tenon zsh/site-functions/_tenon \
  fish/vendor_completions.d/tenon.fish
