# Types each line and a tab into an interactive zsh, and prints what the line has become.
# Usage: zsh -f complete.zsh FUNCTION_DIR LINE...
zmodload zsh/zpty
zpty shell TERM=vt100 zsh -f -i
zpty -w shell "fpath=(${(q)1} \$fpath); autoload compinit; compinit -u -D"
zpty -w shell 'show() { print -r -- ${BUFFER% } >>completed; BUFFER= }; zle -N show; bindkey ^G show'
shift
for line; do
    zpty -w -n shell "$line"$'\t\a'
done
zpty -w shell exit
zpty -r shell >/dev/null
cat completed
