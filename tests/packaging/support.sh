# shellcheck shell=bash disable=SC2034
# Starts a test in an empty folder, $work, with no setting that would lead it to another Tenon.
set -euo pipefail
unset TENON_PLUGIN_PATH LD_LIBRARY_PATH DESTDIR
here=$(realpath "$(dirname "$0")")
source=$(realpath "$here/../..")
work=$(realpath "$(mktemp -d)")
trap 'rm -rf "$work"' EXIT
trap 'echo "$0:$LINENO: failed: $BASH_COMMAND" >&2' ERR
cd "$work"

skip() {
  echo "Skipped: $1"
  exit 77
}
