# Completion for tenon(1), which itself says what fits. This needs bash-completion.
# shellcheck shell=bash disable=SC2034

_tenon() {
  local cur prev words cword split answer
  _init_completion -s -n : || return
  # The last word ends at the cursor, and has lost any "--name=".
  local typed=$cur
  [[ ${words[cword]} == "$prev="* ]] && typed=$prev=$cur
  mapfile -t answer < <("${1/#\~/$HOME}" --complete "${words[@]:1:cword-1}" "$typed" 2>/dev/null)
  case ${answer[0]-} in
    files) _filedir ;;
    folders) _filedir -d ;;
    words)
      answer=("${answer[@]:1}")
      COMPREPLY=("${answer[@]%%$'\t'*}")
      __ltrim_colon_completions "$cur"
      ;;
  esac
}

complete -F _tenon tenon
