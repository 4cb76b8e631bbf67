#!/usr/bin/env bash
# completion.sh TENON: what bash offers, at each kind of place on the command line.
# shellcheck source=tests/packaging/support.sh
source "$(dirname "$0")/support.sh"
PATH=$(dirname "$1"):$PATH
library=/usr/share/bash-completion/bash_completion
[[ -f $library ]] || skip "there is no bash-completion"
mkdir models
touch model.gguf 'my text'

# What bash offers at the end of the line, which it splits at spaces and around = and :.
offers() (
  set +eu
  # shellcheck source=/dev/null
  source $library && source "$source/apps/cli/shell/tenon.bash"
  COMP_LINE=$1 COMP_POINT=${#1}
  local spaced=${1//=/ = }
  read -ra COMP_WORDS <<<"${spaced//:/ : }"
  [[ $1 == *' ' ]] && COMP_WORDS+=('')
  COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
  _tenon tenon
  printf '%s\n' "${COMPREPLY[@]}" | LC_ALL=C sort -u | paste -s -d ,
)

expect() {
  local got
  got=$(offers "$1")
  [[ $got == "$2" ]] || { echo "'$1' offers '$got', not '$2'" && exit 1; }
}

expect 'tenon con' conform,control-vector,convert
expect 'tenon --v' --version
expect 'tenon nothing -' ''
expect 'tenon generate --top' --top-k,--top-p
expect 'tenon generate -ng' -ngl
expect 'tenon generate -m m' 'model.gguf,models,my text'
expect 'tenon generate --model=mo' model.gguf,models
expect 'tenon generate -n ' ''
expect 'tenon generate -p --temp --see' --seed
expect 'tenon generate --explain ' dot,text
expect 'tenon generate --explain --see' --seed
expect 'tenon generate --lora-layer-range 1 ' ''
expect 'tenon generate --device cp' cpu
expect 'tenon generate --device cuda:0 --see' --seed
expect 'tenon convert m' models
expect 'tenon convert --type=Q8' Q8_0
expect 'tenon quantize --pure model.' model.gguf
expect 'tenon quantize in -t 2 out Q8' Q8_0
expect 'tenon compile a.cu model.' model.gguf
expect 'tenon inspect -- -' ''
