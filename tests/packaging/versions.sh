#!/usr/bin/env bash
# versions.sh VERSION: the packages have the project's version, and know its symbol versions.
# shellcheck source=tests/packaging/support.sh
source "$(dirname "$0")/support.sh"

[[ $(head -n 1 "$source/packaging/debian/changelog") == "tenon ($1) "* ]]
grep -x "Version: *$1" "$source/packaging/rpm/tenon.spec"
grep "^\* .* - $1-" "$source/packaging/rpm/tenon.spec"
diff <(grep -hoP '^TENON_\S+' "$source"/abi/symbols/*.map | sort) \
  <(grep -hoP '\(symver\)\K\S+' "$source"/packaging/debian/*.symbols | sort)
