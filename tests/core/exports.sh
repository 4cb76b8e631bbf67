#!/usr/bin/env bash
# exports.sh INCLUDE LIBRARY: the core exports what its headers declare and no more, needs only the
# language's libraries, and cannot be unloaded.
set -euo pipefail
export LC_ALL=C

declared=$(grep -rhoP '^TN_API [^(]*\Ktn_\w+(?=\()' "$1" --exclude='formats*' --exclude=plugin.h | sort)
exported=$(nm --dynamic --defined-only --format=just-symbols "$2" | sort)
diff <(echo "$declared") <(echo "$exported")

dynamic=$(readelf --dynamic "$2")
grep -q 'SONAME.*\[libtenon\.so\.1\]' <<<"$dynamic"
grep -q NODELETE <<<"$dynamic"
if grep NEEDED <<<"$dynamic" | grep -vE '\[(ld-linux|lib(c|m|stdc\+\+|gcc_s|asan|ubsan|tsan)\.so)'; then
  echo "The core must not need the libraries above." >&2
  exit 1
fi
