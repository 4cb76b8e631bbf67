#!/usr/bin/env bash
# later_function.sh LIB: of two apps that were linked with a later core, the one that calls a new
# function is refused before it starts, by the version that it needs. The other runs.
# shellcheck source=tests/abi/gates/describe.sh
source "$(dirname "$0")/describe.sh"
cd "$scratch"

echo 'TENON_1.99 { tn_later; };' | cat "$root/abi/symbols/core.map" - >later.map
echo 'int tn_abi_version(void) { return 0; } int tn_later(void) { return 1; }' |
  "$CC" -shared -fPIC -Wl,--version-script=later.map,-soname="$(file_of core)" -x c - -o later.so

# run_app FUNCTION
run_app() {
  echo "int $1(void); int main(void) { return $1() == 0; }" | "$CC" -x c - -x none later.so -o app
  LD_LIBRARY_PATH=$lib ASAN_OPTIONS=verify_asan_link_order=0 ./app 2>&1
}

lib=$1
run_app tn_abi_version
if said=$(run_app tn_later) || [[ $said != *"version \`TENON_1.99' not found"* ]]; then
  fail "$said" "The app was not refused by its version."
fi
