# shellcheck shell=bash
# Completes ibemu's command line. The command itself knows the choices; see cli/command_line/completion.h.

_ibemu() {
  # shellcheck disable=SC2034 # _init_completion sets them all.
  local cur prev words cword split answer choice
  _init_completion -s -n : || return
  mapfile -t answer < <("${1/#\~\//$HOME/}" __complete "${words[@]:1:cword}" 2>/dev/null)

  case ${answer[0]-} in
    files) _filedir ;;
    program*) _command_offset "$(_ibemu_split_index "${answer[0]#* }")" ;;
    words)
      for choice in "${answer[@]:1}"; do
        printf -v choice %q "$choice"
        [[ $choice == "$cur"* ]] && COMPREPLY+=("$choice")
      done
      __ltrim_colon_completions "$cur"
      ;;
  esac
}

# Where words[N] begins in COMP_WORDS, which also breaks at ':' and '='.
_ibemu_split_index() {
  local index=0 passed='' before
  printf -v before %s "${words[@]:0:$1}"
  while ((${#passed} < ${#before})); do passed+=${COMP_WORDS[index++]}; done
  echo $index
}

complete -F _ibemu ibemu
