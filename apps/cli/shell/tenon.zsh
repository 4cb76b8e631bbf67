#compdef tenon
# Completion for tenon(1), which itself says what fits.

local -a answer
answer=(${(f)"$(${(Q)~words[1]} --complete "${(@Q)words[2,CURRENT-1]}" "$PREFIX" 2>/dev/null)"})
compset -P 1 '--*='
case $answer[1] in
  files) _files ;;
  folders) _files -/ ;;
  words)
    # _describe reads WORD:DESCRIPTION.
    answer=(${${${answer[2,-1]//:/\\:}%$'\t'}/$'\t'/:})
    _describe word answer
    ;;
esac
