# shellcheck shell=bash
# Completion for platio. The candidates come from the program, so this file lists none.

_platio() {
    local line=${COMP_LINE:0:COMP_POINT} current words answer start
    # COMP_WORDS is also split at = and :, which would take --format=csv apart.
    read -ra words <<<"$line"
    [[ $line == *[[:space:]] ]] && words+=("")
    current=${words[-1]}
    [[ $current == -*=* ]] && current=${current#*=}
    mapfile -t answer < <("${1/#\~/$HOME}" --complete "${words[@]:1}" 2>/dev/null)

    COMPREPLY=()
    case ${answer[0]-} in
    :files) compopt -o default 2>/dev/null ;;
    :directories) compopt -o dirnames 2>/dev/null ;;
    :command*)
        start=${answer[0]#:command }
        if ((start == ${#words[@]} - 1)); then
            mapfile -t COMPREPLY < <(compgen -c -- "$current")
        fi
        compopt -o default 2>/dev/null
        ;;
    *) COMPREPLY=("${answer[@]%%$'\t'*}") ;;
    esac
    return 0
}

complete -F _platio platio
