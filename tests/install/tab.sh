#!/usr/bin/env bash
# Types a line into an interactive shell, inserts every completion, and prints the resulting line.
# Usage: tab.sh LINE
set -euo pipefail

printf '%s\n%s\e*\001echo \n' 'source /usr/share/bash-completion/bash_completion' "$1" |
  HISTFILE='' INPUTRC=/dev/null setsid --wait bash --norc -i 2>/dev/null
