#!/usr/bin/env bash
# exports.sh INCLUDE LIBRARY CC: the core exports what its headers declare and no more, needs only
# the language's libraries, and cannot be unloaded.
set -euo pipefail
export LC_ALL=C

declared=$(find "$1" -name '*.h' ! -name 'formats*' ! -name plugin.h -printf '#include "%p"\n' |
  "$3" -E -P -I "$1" -x c - | grep -oP '"default"\)\)\) [^(]*\Ktn_\w+(?=\()' | grep -vx tn_plugin_open | sort)
exported=$(nm --dynamic --defined-only --format=just-symbols "$2" | sed -n 's/@@.*//p' | sort)
diff <(echo "$declared") <(echo "$exported")

dynamic=$(readelf --dynamic "$2")
grep -q 'SONAME.*\[libtenon\.so\.1\]' <<<"$dynamic"
grep -q NODELETE <<<"$dynamic"
if grep NEEDED <<<"$dynamic" | grep -vE '\[(ld-linux|lib(c|m|stdc\+\+|gcc_s|asan|ubsan|tsan)\.so)'; then
  echo "The core must not need the libraries above." >&2
  exit 1
fi
