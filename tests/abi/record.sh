#!/usr/bin/env bash
# record.sh: writes snapshot.txt from today's headers, after an addition to them.
# record.sh --release: also freezes them, with abidiff's baselines, in releases/MAJOR.MINOR.
# shellcheck source=tests/abi/gates/describe.sh
source "$(dirname "$0")/gates/describe.sh"

[[ $* == "" || $* == --release ]] || fail "usage: $0 [--release]"
layout "$today" >"$scratch/snapshot.txt"
cp "$scratch/snapshot.txt" "$root/tests/abi"
[[ $* == --release ]] || exit 0

release=$root/tests/abi/releases/$(version "$today")
[[ ! -e $release ]] || fail "$release is frozen already. Raise TN_ABI_MINOR for a new release."
mkdir "$scratch/release"
cp -r "$today" "$scratch/release/include"
for library in core formats plugin; do
  stand_in $library "$today" "$scratch/$library.so"
  abidw --no-architecture --no-corpus-path --no-comp-dir-path --no-show-locs --no-elf-needed \
    --no-parameter-names --drop-undefined-syms "$scratch/$library.so" >"$scratch/release/$library.abi"
done
mkdir -p "$(dirname "$release")"
cp -r "$scratch/release" "$release"
