# shellcheck shell=bash disable=SC2034
# Reads an ABI out of C headers and libraries. INCLUDE is a folder that holds tenon/.
set -euo pipefail
shopt -s inherit_errexit
export LC_ALL=C
: "${CC:=cc}" "${CXX:=c++}"

root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../.." && pwd)
today=$root/abi/include
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

fail() {
  printf '%s\n' "$@" >&2
  exit 1
}

# The folders of the frozen versions, oldest first.
releases() { find "$root/tests/abi/releases" -mindepth 1 -maxdepth 1 -type d | sort --version-sort; }

# includes INCLUDE: a source that includes every C header.
includes() { find "$1" -name '*.h' -printf '#include <%P>\n' | sort; }

# macros INCLUDE: "NAME definition", without spaces in either.
macros() {
  includes "$1" | "$CC" -E -dM -I "$1" -x c - |
    awk '$2 ~ /^TN_/ { name = $2; $1 = $2 = ""; gsub(/ /, ""); print name ($0 == "" ? "" : " " $0) }'
}

# version INCLUDE: such as 1.0.
version() { macros "$1" | sort | sed -n 's/^TN_ABI_M[AI][JN]OR //p' | paste -s -d .; }

# declarations INCLUDE: what the headers themselves declare, one declaration a line.
declarations() {
  includes "$1" | "$CC" -E -I "$1" -x c - | awk -v folder="\"$1/" '
    /^#/ { if ($2 ~ /^[0-9]+$/) ours = index($0, folder); next }
    ours {
      gsub(/[ \t]+/, " ")
      for (i = 1; i <= length($0) + 1; ++i) {
        c = substr($0 " ", i, 1)
        if (c != " " || text ~ /[^ ]$/) text = text c
        depth += (c == "{") - (c == "}")
        if (depth == 0 && (c == ";" || (c == "}" && text ~ /^static/))) { print text; text = "" }
      }
    }'
}

# functions INCLUDE: "LIBRARY NAME" for each function that a library or a plugin is to export.
functions() {
  declarations "$1" | sed -nE 's/^__attribute__[^ ]* [^(]*[ *](\w+)\(.*/\1/p' |
    sed -E 's/^tn_(file|writer)_/formats &/; t; s/^tn_plugin_open$/plugin &/; t; s/^/core /' | sort
}

# layout INCLUDE: every constant and macro, each field's offset and size, and the size of each struct
# that cannot grow. The compiler gives the numbers. Fields must fill their struct, so none is missed.
layout() {
  {
    includes "$1"
    cat <<'END'
      #include <stdio.h>
      static size_t end;
      static int gaps;
      static void reach(const char* name, size_t at) {
        if (at != end) gaps += fprintf(stderr, "padding or an unread field before %s\n", name);
      }
      #define CONSTANT(name) printf("constant %s %lld\n", #name, (long long)name);
      #define FIELD(type, name) reach(#type "." #name, offsetof(struct type, name)); \
        printf("field %s.%s %zu %zu\n", #type, #name, end, sizeof ((struct type*)0)->name); \
        end += sizeof ((struct type*)0)->name;
      #define END(type, grows) reach("the end of " #type, sizeof(struct type)); \
        if (!grows) printf("fixed %s %zu\n", #type, end); \
        end = 0;
      int main(void) {
END
    declarations "$1" | awk '
      function name_in(text) {
        if (match(text, /\(\*[a-z_0-9]+\)\(/)) return substr(text, RSTART + 2, RLENGTH - 4)
        sub(/ ?[=[].*| $/, "", text)
        sub(/.*[ *]/, "", text)
        return text
      }
      /^static/ || !/\{/ { next }
      {
        split($0, part, /[{}]/)
        if (part[1] ~ /(^| )enum /) {
          for (i = 1; i <= split(part[2], item, ","); ++i)
            if (item[i] ~ /[^ ]/) print "CONSTANT(" name_in(item[i]) ")"
        } else {
          type = name_in(part[1])
          for (i = 1; i < split(part[2], item, ";"); ++i) print "FIELD(" type ", " name_in(item[i]) ")"
          print "END(" type ", " (name_in(item[1]) == "size") ")"
        }
      }'
    echo 'return gaps != 0; }'
  } | "$CC" -I "$1" -x c - -o "$scratch/layout"
  {
    "$scratch/layout"
    # These three are meant to change, and the lists show in the exports and in tn_cuda_table.
    macros "$1" | sed -E '/^TN_(ABI_MINOR|CUDA_FUNCTIONS|CUDA_HANDLES)\b/d; s/^/macro /'
  } | sort
}

# file_of LIBRARY: the name of core, formats or plugin in a build's lib folder.
file_of() {
  case $1 in
    core) echo libtenon.so.1 ;;
    formats) echo libtenon-formats.so.1 ;;
    plugin) echo tenon/backends1/libtenon-cpu.so ;;
  esac
}

# exports FILE: NAME@@VERSION, or for a plugin NAME.
exports() { nm --dynamic --defined-only --format=posix "$1" | awk '$2 != "A" { print $1 }' | sort; }

# stand_in LIBRARY INCLUDE OUT [RELEASE]: builds the library with empty functions and debug
# information, which so has the ABI's types and no others. Given a release's INCLUDE, each growable
# struct is cut to the fields that it had then.
stand_in() {
  local options=("-Wl,--version-script=$root/abi/symbols/$1.map" "-Wl,-soname=$(file_of "$1")")
  [[ $1 == plugin ]] && options=()
  {
    echo '#include <stddef.h>'
    echo '#include <stdint.h>'
    awk -v library="$1" '
      FILENAME == ARGV[1] { if ($1 == library) wanted[$2] = 1; next }
      /^static/ { next }
      /struct [a-z_0-9]+ \{ uint(32|64)_t size;/ {
        split($0, part, /[{}]/)
        fields = split(part[2], item, ";") - 1
        if (FILENAME == ARGV[2]) { had[part[1]] = fields; next }
        $0 = part[1] "{"
        for (i = 1; i <= fields && (!(part[1] in had) || i <= had[part[1]]); ++i) $0 = $0 item[i] ";"
        $0 = $0 "}" part[3]
      }
      FILENAME == ARGV[2] { next }
      match($0, /tn_[a-z_0-9]+\(/) && substr($0, RSTART, RLENGTH - 1) in wanted { sub(/;$/, " {}") }
      { print }' <(functions "$2") <(declarations "${4:-$2}") <(declarations "$2")
    # The CUDA plugin hands this table to the core.
    [[ $1 != plugin ]] || echo 'void cuda_extension(const tn_cuda_table* table) {}'
  } >"$scratch/$1.c"
  mkdir -p "$(dirname "$3")"
  (cd "$scratch" && "$CC" -std=c99 -g -w -shared -fPIC -nostdlib "${options[@]}" "$1.c" -o "$3")
}
