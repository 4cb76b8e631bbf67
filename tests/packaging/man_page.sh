#!/usr/bin/env bash
# man_page.sh TENON PAGE: the page is valid roff, and has each option that a command's --help has.
# shellcheck source=tests/packaging/support.sh
source "$(dirname "$0")/support.sh"
command -v groff >/dev/null || skip "there is no groff"

groff -man -ww -Tascii -P-cbou "$2" >page 2>warnings
diff warnings /dev/null
sed -n '/^OPTIONS/,/^COMMANDS/p' page >shared

commands=$("$1" --help | awk '/^  / { print $1 }')
[[ $commands == *generate* ]]
for command in $commands; do
  awk -v name="$command" '/^   [a-z]/ { inside = $1 == name } inside' page >section
  grep -q "tenon $command " section
  for option in $("$1" "$command" --help | awk '/^   ?-/ && $1 != "-h,--help" { print $1 }'); do
    grep -qE -- "^ +${option//,/, }( |$)" section shared || { echo "$command lacks $option" && exit 1; }
  done
done
