# Completion for tenon(1), which itself says what fits.

function __tenon_complete
    set -l words (commandline --current-process --tokenize --cut-at-cursor)
    set -l typed (commandline --current-token --cut-at-cursor)
    set -l answer ($words[1] --complete $words[2..] "$typed" 2>/dev/null)
    set -l name (string match --regex -- '^--[^=]*=' "$typed")
    set -l value (string replace --regex -- '^--[^=]*=' '' "$typed")
    set -l candidates $answer[2..]
    switch "$answer[1]"
        case files
            set candidates (__fish_complete_path "$value")
        case folders
            set candidates (__fish_complete_directories "$value")
    end
    string join -- \n "$name"$candidates
end

complete --command tenon --no-files --arguments '(__tenon_complete)'
