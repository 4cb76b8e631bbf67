#!/usr/bin/env bash
# headers.sh INCLUDE CC CXX: each C header stands alone, as strict C99 and as C++, without padding.
set -euo pipefail
flags=(-fsyntax-only -pedantic-errors -Wall -Wextra -Wpadded -Werror -I "$1")
while read -r header; do
  "$2" "${flags[@]}" -Wstrict-prototypes -std=c99 -x c "$header"
  "$3" "${flags[@]}" -std=c++11 -x c++ "$header"
done < <(find "$1" -name '*.h')
