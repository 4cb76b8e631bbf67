#!/usr/bin/env bash
# planted.sh GATE: the gate fails on each break that is planted in a copy of the ABI, for the right
# reason, and passes what is compatible. Stand-ins take the place of the copy's libraries.
# shellcheck source=tests/abi/gates/describe.sh
source "$(dirname "$0")/describe.sh"
gate=$1
copy=$scratch/copy

# edit FILE SED-SCRIPT, where FILE is from the copy's abi/include/tenon and must change.
edit() {
  local file=$copy/abi/include/tenon/$1 before
  before=$(<"$file")
  sed -i -E "$2" "$file"
  [[ $(<"$file") != "$before" ]] || fail "'$2' changes nothing in $1."
}

link() {
  local library
  for library in core formats; do
    root=$copy stand_in $library "$copy/abi/include" "$copy/lib/$(file_of $library)"
  done
  fake_plugin tn_plugin_open
}

# fake_plugin FUNCTION...
fake_plugin() {
  mkdir -p "$copy/lib/tenon/backends1"
  printf 'void %s(void) {}\n' "$@" | "$CC" -shared -fPIC -nostdlib -x c - -o "$copy/lib/$(file_of plugin)"
}

# Runs the gate on a fresh copy that the command has changed.
try() {
  rm -rf "$copy"
  mkdir -p "$copy/tests"
  cp -r "$root/abi" "$root/common" "$copy"
  cp -r "$root/tests/abi" "$copy/tests"
  "$@"
  [[ -d $copy/lib || $gate == layout || $gate == sizes ]] || link
  status=0
  said=$("$copy/tests/abi/gates/check.sh" "$gate" "$copy/lib" 2>&1) || status=$?
}

# refuses WORDS COMMAND...
refuses() {
  try "${@:2}"
  [[ $status != 0 && $said == *"$1"* ]] || fail "$said" "The gate does not say '$1' after: ${*:2}"
}

accepts() {
  try "$@"
  [[ $status == 0 ]] || fail "$said" "The gate fails after: $*"
}

next=$(version "$today" | awk -F . '{ print $1 "." $2 + 1 }')
core_map=../../symbols/core.map
raise_minor() { edit base.h "s/(define TN_ABI_MINOR) .*/\1 ${next#*.}/"; }
declare_function() { edit device.h 's/^TN_END_DECLS/TN_API void tn_device_nap(tn_device* device);\n&/'; }
append_field() { edit "$1" "s/^\} $2;/  uint64_t planted;\n&/"; }

remove_function() {
  edit stream.h '/tn_event_query/d'
  edit $core_map '/tn_event_query/d'
}

add_to_frozen_node() {
  raise_minor
  declare_function
  edit $core_map '0,/global:/s//&\n    tn_device_nap;/'
}

# What a minor version may do.
grow() {
  raise_minor
  declare_function
  edit $core_map "\$a TENON_$next {\n  global:\n    tn_device_nap;\n};"
  edit op_codes.h 's/^  TN_OP_INPUT = 1,/&\n  TN_OP_PLANTED = 9999,/'
  edit plan.h 's/^TN_END_DECLS/typedef struct tn_planted { uint32_t size; } tn_planted;\n&/'
  edit stream.h 's/out_seconds/out_renamed/'
  append_field plan.h tn_plan_options
  append_field plugin.h tn_plugin
  append_field cuda/table.h tn_cuda_table
  append_field formats.h tn_meta
}

grow_and() {
  grow
  "$@"
}

raise_and() {
  raise_minor
  "$@"
}

record() { "$copy/tests/abi/record.sh"; }

# A break cannot be recorded away.
break_and_record() {
  raise_and edit types.h 's/TN_BF16 = 3/TN_BF16 = 30/'
  record
}

# The library loses a function that its header and its list still have.
lose_definition() {
  link
  cp "$copy/abi/symbols/formats.map" "$scratch"
  edit ../../symbols/formats.map '/tn_file_retain/d'
  link
  cp "$scratch/formats.map" "$copy/abi/symbols"
}

leak_from_plugin() {
  link
  fake_plugin tn_plugin_open helper
}

# A library with debug information of its own, in which a handle is no longer opaque.
change_inside() {
  link
  echo 'struct tn_device { long inside; }; static int helper(struct tn_device* d) { return d->inside; }' |
    cat "$scratch/core.c" - | "$CC" -g -w -shared -fPIC -nostdlib -x c - -o "$copy/lib/$(file_of core)" \
    -Wl,--version-script="$copy/abi/symbols/core.map" -Wl,-soname="$(file_of core)"
}

keep_first_size() {
  append_field plan.h tn_plan_options
  printf '#include <tenon/plan.h>\ntemplate <> inline constexpr size_t tenon::first_size<%s> = %s;\n' \
    tn_plan_options 'offsetof(tn_plan_options, planted)' >>"$copy/common/structs.h"
}

case $gate in
  abidiff)
    accepts grow
    accepts change_inside
    refuses tn_event_query remove_function
    refuses tn_file_retain lose_definition
    refuses tn_scale edit ops.h 's/double factor/float factor/'
    refuses tn_binding append_field plan.h tn_binding
    refuses tn_file_info edit formats.h 's/uint64_t meta_count/double meta_count/'
    refuses plan_destroy grow_and edit plugin.h 's/plan_destroy\)\(void\* plan/&, int32_t flags/'
    refuses tn_run grow_and edit plugin.h 's/const int64_t\* symbols;/const int32_t* symbols;/'
    refuses tn_cuda_table edit cuda/table.h 's/(X\(gpu_count, 2\)) (X\(gpu_current, 2\))/\2 \1/'
    ;;
  exports)
    accepts grow
    refuses tn_event_query remove_function
    refuses tn_file_retain lose_definition
    refuses tn_device_nap raise_and declare_function
    refuses "tn_device_nap@@TENON_$next" add_to_frozen_node
    refuses helper leak_from_plugin
    ;;
  layout)
    accepts grow_and record
    refuses 'constant TN_BF16 3' break_and_record
    refuses 'macro TN_MAX_RANK 8' edit types.h 's/(TN_MAX_RANK) 8/\1 9/'
    refuses 'field tn_plan_options.arena 8 8' edit plan.h 's/^  tn_arena\* arena;/  void* first;\n&/'
    refuses 'fixed tn_attr 24' raise_and append_field op_codes.h tn_attr
    refuses 'padding' edit plan.h 's/^\} tn_plan_info;/  uint32_t half;\n&/'
    refuses '> constant TN_OP_PLANTED 9999' grow
    refuses '> field tn_planted.size 0 4' grow
    ;;
  sizes)
    accepts keep_first_size
    refuses 'specialise first_size' append_field plan.h tn_plan_options
    ;;
  *) fail "There is no gate '$gate'." ;;
esac
