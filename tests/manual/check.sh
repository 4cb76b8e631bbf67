#!/usr/bin/env bash
# check.sh PAGE BUILD: checks each fenced block of a page of the manual, its links and its tn_ names.
#
#   c, cpp  A block with a main() is a program. The others, in order, are the body of one, whose frame
#           is around/PAGE.LANGUAGE.in or else around/any.LANGUAGE.in. Each is built and run.
#   cmake   It is built as a project, against an installation of BUILD; with FetchContent, only configured.
#   sh      It must parse, and each `tenon` command in it must have the options that it is given.
#   text    It is no code.
set -euo pipefail
shopt -s nullglob
page=$(realpath "$1") build=$(realpath "$2")
here=$(cd "$(dirname "$0")" && pwd)
root=$here/../..
read -ra flags <<<"${CFLAGS:-} -Wall -Wextra -Wno-missing-field-initializers -Wno-unused -Werror"
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
cd "$work"

fail() {
  echo "$page: $*" >&2
  exit 1
}

# run_program SOURCE
run_program() {
  local compiler=("${CC:-cc}" -std=c99)
  [[ $1 == *.c ]] || compiler=("${CXX:-c++}" -std=c++20)
  "${compiler[@]}" "${flags[@]}" -I "$root/abi/include" -I "$root" -I . "$1" -o program \
    -L "$build/lib" -Wl,-rpath,"$build/lib" -ltenon-formats -ltenon
  ./program
}

# It is given the target `app`, and the plugin's source example.c.
check_cmake() {
  local part
  for part in abi core formats; do
    "${CMAKE:-cmake}" --install "$build/$part" --prefix "$work/prefix" >/dev/null
  done
  mkdir "$1.d"
  cp "$root/examples/softmax.c" "$root/examples/plugin/example.c" "$1.d"
  printf '%s\n' 'cmake_minimum_required(VERSION 3.25)' 'project(Sample C CXX)' \
    'add_executable(app EXCLUDE_FROM_ALL softmax.c)' | cat - "$1" >"$1.d/CMakeLists.txt"
  "${CMAKE:-cmake}" -S "$1.d" -B "$1.d/build" -DCMAKE_PREFIX_PATH="$work/prefix" \
    -DFETCHCONTENT_SOURCE_DIR_TENON="$root" --no-warn-unused-cli >/dev/null
  # To build a fetched Tenon takes minutes.
  if grep -q FetchContent "$1"; then return; fi
  if grep -qw app "$1"; then part=app; else part=all; fi
  "${CMAKE:-cmake}" --build "$1.d/build" --target $part
}

check_shell() {
  local command words word help
  bash -n "$1"
  sed -e ':a' -e '/\\$/{N;s/\\\n//;ba}' -e 's/ [#|>].*//' "$1" | sed -n 's/^tenon \([a-z]\)/\1/p' |
    while read -r command words; do
      help=$("$build/bin/tenon" --help)
      grep -qE "^ +$command( |$)" <<<"$help" || fail "there is no command '$command'"
      help=$("$build/bin/tenon" "$command" --help)
      for word in $words; do
        [[ $word != -[-a-z]* ]] || grep -qE -- "[ ,]${word%%=*}([ ,{]|$)" <<<"$help" ||
          fail "'tenon $command' has no option $word"
      done
    done
}

# Each block goes to LINE.LANGUAGE, and the rest of the page to `prose`.
touch prose
awk '/^ *```/ { sub(/ *```/, ""); block = block ? "" : sprintf("%05d.%s", NR + 1, $0); next }
     { print > (block ? block : "prose") }' "$page"

for block in [0-9]*; do
  line=$((10#${block%%.*})) language=${block#*.}
  case $language in
    c | cpp)
      sed -i "1i #line $line \"$page\"" "$block"
      if grep -q 'int main(' "$block"; then run_program "$block"; else cat "$block" >>"samples.$language"; fi
      ;;
    cmake) check_cmake "$block" ;;
    sh) check_shell "$block" ;;
    text) rm "$block" ;;
    *) fail "line $line: nothing checks a block of '$language'; one that is no code is 'text'" ;;
  esac
done

for samples in samples.*; do
  language=${samples#*.}
  frame=$here/around/$(basename "$page" .md).$language.in
  [[ -e $frame ]] || frame=$here/around/any.$language.in
  cp "$frame" "main.$language"
  run_program "main.$language"
done

while read -r name; do
  grep -rqw "$name" "$root"/{abi,common,core,plugins} || fail "$name is not in the code"
done < <(grep -owE '(tn|TN)_\w*[a-zA-Z0-9]' prose | grep -vE '_NAME$' | sort -u)

while IFS='#' read -r file anchor; do
  target=${file:+$(dirname "$page")/$file}
  [[ -e ${target:=$page} ]] || fail "the link to $file leads nowhere"
  [[ -z $anchor ]] || sed -nE '/^#+ /{s/^#+ //; s/[^-_ [:alnum:]]//g; s/ /-/g; p}' "$target" |
    grep -ix -- "$anchor" >/dev/null || fail "$target has no heading for #$anchor"
done < <(grep -oP '\]\(\K[^):]+(?=\))' prose)
