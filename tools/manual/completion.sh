# bash completion for faro(1)
# shellcheck shell=bash
#
# The build appends _faro_describe, which sets `commands` and, for the command that it is given,
# `operands` and `options`. Each says what comes next: nothing that can be offered, a file, a
# directory, or "words" and a list. An option without an argument has an empty entry.

_faro_offer() {
    case $1 in
    file | directory)
        compopt -o filenames
        mapfile -t COMPREPLY < <(compgen -A "$1" -- "$2")
        ;;
    words*) mapfile -t COMPREPLY < <(compgen -W "${1#words}" -- "$2") ;;
    esac
}

_faro() {
    local word=$2 previous=$3 commands='' operands=nothing
    local -A options=()
    _faro_describe "${COMP_WORDS[1]}"
    COMPREPLY=()

    # Bash cuts --name=value into three words.
    [[ $previous == = ]] && previous=${COMP_WORDS[COMP_CWORD - 2]}

    if ((COMP_CWORD == 1)); then
        _faro_offer "words $commands help --help --version" "$word"
    elif [[ $COMP_CWORD == 2 && $previous == help ]]; then
        _faro_offer "words $commands" "$word"
    elif [[ $previous == -* && ${options[$previous]-} ]]; then
        _faro_offer "${options[$previous]}" "$word"
    elif [[ $word == -* && " ${COMP_WORDS[*]:0:COMP_CWORD} " != *' -- '* ]]; then
        _faro_offer "words ${!options[*]}" "$word"
    else
        _faro_offer "$operands" "$word"
    fi
}

complete -F _faro faro
