#!/usr/bin/env bash
# check.sh GATE LIB [CXX...]: holds today's headers, and the libraries in the folder LIB, to the
# frozen releases. docs/compatibility.md says what each gate is for.
# shellcheck source=tests/abi/gates/describe.sh
source "$(dirname "$0")/describe.sh"
lib=$2

# same WHAT EXPECTED FOUND
same() {
  diff <(echo "$2") <(echo "$3") >&2 || fail "$1 (< is expected, > was found)."
}

gate_abidiff() {
  local release library baseline
  for release in $(releases); do
    for library in core formats plugin; do
      baseline=$release/$library.abi
      stand_in $library "$today" "$scratch/types.so" "$release/include"
      abidiff --no-added-syms --no-architecture "$baseline" "$scratch/types.so" >&2 ||
        fail "A function or a type of $baseline has changed."
      [[ $library != plugin ]] || continue
      # Its own debug information, if it has any, is about what lies behind the handles.
      objcopy --strip-debug "$lib/$(file_of $library)" "$scratch/symbols.so"
      abidiff --no-added-syms --no-architecture "$baseline" "$scratch/symbols.so" >&2 ||
        fail "$(file_of $library) has lost a symbol of $baseline, or its soname."
    done
  done
}

gate_exports() {
  local library node include found plugin
  for library in core formats; do
    found=$(exports "$lib/$(file_of $library)")
    same "$(file_of $library) differs from abi/symbols/$library.map" "$(
      awk '/\{$/ { node = $1 } /^ *[a-z_0-9]+;$/ { sub(/;/, ""); print $1 "@@" node }' \
        "$root/abi/symbols/$library.map" | sort
    )" "$found"

    # A function has the version of the first headers that declared it.
    node=TENON_
    [[ $library == core ]] || node=TENON_FORMATS_
    same "$(file_of $library) differs from its headers" "$(
      for include in $(releases | sed 's|$|/include|') "$today"; do
        functions "$include" | sed -n "s/^$library \(.*\)/\1 $node$(version "$include")/p"
      done | awk '!seen[$1]++ { print $1 "@@" $2 }' | sort
    )" "$found"
  done
  for plugin in "$lib"/tenon/backends1/*.so; do
    same "$plugin must export one function" tn_plugin_open "$(exports "$plugin")"
    [[ $(readelf --dynamic "$plugin") != *NEEDED*'[libtenon.so'* ]] || fail "$plugin links the core."
  done
  include=$root/tests/abi/releases/$(version "$today")/include
  [[ ! -d $include ]] ||
    same "This version is frozen: raise TN_ABI_MINOR" "$(functions "$include")" "$(functions "$today")"
}

gate_layout() {
  local release found frozen lost
  found=$(layout "$today")
  for release in $(releases); do
    frozen=$(layout "$release/include")
    lost=$(comm -23 <(echo "$frozen") <(echo "$found"))
    [[ -z $lost ]] || fail "$lost" "These held in ${release##*/}, and must hold for good."
    [[ ${release##*/} != "$(version "$today")" ]] ||
      same "This version is frozen: raise TN_ABI_MINOR" "$frozen" "$found"
  done
  same "The snapshot is out of date: run tests/abi/record.sh" "$(<"$root/tests/abi/snapshot.txt")" "$found"
}

# The libraries must go on taking each struct at the size that it was first released with.
gate_sizes() {
  local release
  {
    includes "$today"
    echo '#include <common/structs.h>'
    for release in $(releases); do
      layout "$release/include" | awk '
        $1 == "field" { split($2, name, "."); if ($3 + $4 > size[name[1]]) size[name[1]] = $3 + $4 }
        END { for (type in size) print type, size[type] }'
    done | awk '!seen[$1]++ {
      printf "static_assert(tenon::first_size<%s> == %d, \"specialise first_size\");\n", $1, $2 }'
  } | "$CXX" -std=c++20 -fsyntax-only -I "$today" -I "$root" -x c++ -
}

# Each C header stands alone as strict C99 and as C++, and none warns in an app that is built strictly.
gate_headers() {
  local header compiler flags=(-fsyntax-only -pedantic-errors -Wall -Wextra -Wshadow -Wconversion
    -Wsign-conversion -Werror -I "$today")
  while read -r header; do
    "$CC" "${flags[@]}" -Wpadded -Wstrict-prototypes -std=c99 -x c - <<<"$header"
    "$CXX" "${flags[@]}" -Wpadded -std=c++11 -x c++ - <<<"$header"
  done < <(includes "$today")
  for compiler in "$CXX" "$@"; do
    find "$today" -name '*.hpp' -printf '#include <%P>\n' | sort |
      "$compiler" "${flags[@]}" -Wold-style-cast -std=c++20 -x c++ -
  done
}

# The core needs only the language's libraries, and cannot be unloaded.
gate_linkage() {
  local dynamic
  dynamic=$(readelf --dynamic "$lib/$(file_of core)")
  grep -q NODELETE <<<"$dynamic" || fail "The core must be linked with -z nodelete."
  if grep NEEDED <<<"$dynamic" | grep -vE '\[(ld-linux|lib(c|m|stdc\+\+|gcc_s|asan|ubsan|tsan)\.so)'; then
    fail "The core must not need the libraries above."
  fi
}

"gate_$1" "${@:3}"
