# shellcheck shell=bash
# Completion for detshim. Commands, options and choices are read from its --help, so they cannot fall behind.

_detshim() {
  local current=${COMP_WORDS[COMP_CWORD]} command=("${COMP_WORDS[0]}") word words='' index
  for ((index = 1; index < COMP_CWORD; ++index)); do
    word=${COMP_WORDS[index]}
    if [[ $word == -- ]]; then
      declare -F _command_offset >/dev/null && _command_offset $((index + 1))
      return 0
    fi
    [[ $index == 1 || ($index == 2 && ${command[1]} == db) ]] && command+=("$word")
  done
  local previous=${COMP_WORDS[COMP_CWORD - 1]} help
  help=$("${command[@]}" --help 2>/dev/null)
  if [[ $previous =~ ^--[a-z-]+$ && $help =~ $previous\ \{([a-z0-9_,-]+)\} ]]; then
    words=${BASH_REMATCH[1]//,/ }
  elif [[ $current == -* ]]; then
    words=$(grep -oE -- '--[a-z][a-z-]+' <<<"$help")
  elif ((${#command[@]} == COMP_CWORD)); then
    words=$(sed -nE '/^subcommands:/I,$s/^  ([a-z]+) .*/\1/p' <<<"$help")
  fi
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$current")
}

complete -o default -F _detshim detshim
