# shellcheck shell=bash
# Runs a script's stages, some of them in the background, and prints how long each took. A stage is
# a command line. The first that is seen to fail ends the script, and whatever still runs.

stage_logs=$(mktemp -d)
stage_times=()
background=

finish() {
  local status=$?
  if [[ -n $background ]]; then kill -- "-$background" 2>/dev/null || true; fi
  rm -rf "$stage_logs"
  printf '\n%s\n' "Seconds  Stage"
  printf '%s\n' "${stage_times[@]}"
  printf '%7d  in all, and %s\n' "$SECONDS" "$( ((status == 0)) && echo passed || echo FAILED)"
}
trap finish EXIT

# note_stage SECONDS STATUS TITLE
note_stage() {
  stage_times+=("$(printf '%7d  %s' "$1" "$3")")
  if (($2 != 0)); then
    stage_times[-1]+=": FAILED with status $2"
    exit "$2"
  fi
}

# stage COMMAND runs it now.
stage() {
  local start=$SECONDS status=0
  printf '\n======== %s\n' "$1"
  bash -c "$1" 9<&- || status=$?
  note_stage $((SECONDS - start)) $status "$1"
}

# Runs each command in turn, and writes a line for each: its status, its seconds, its log and itself.
run_in_turn() {
  local logs=$1 priority=$2 command log start status
  if [[ $priority == idle ]]; then
    chrt --idle --pid 0 $$ || renice 19 $$ >/dev/null
    # Linux may share the cores out among sessions first, and each of ibemu's daemons has its own.
    { echo 19 >/proc/self/autogroup; } 2>/dev/null
  fi
  for command in "${@:3}"; do
    log=$(mktemp -p "$logs") start=$SECONDS status=0
    bash -c "$command" >"$log" 2>&1 </dev/null || status=$?
    echo "$status $((SECONDS - start)) $log $command"
  done
}

# start_in_background normal|idle COMMAND... runs them one after the other. With "idle", they get a
# core only while nothing else wants it. All earlier ones must have been awaited.
start_in_background() {
  exec 9< <(exec setsid bash -c "$(declare -f run_in_turn); run_in_turn \"\$@\"" - "$stage_logs" "$@")
  background=$!
}

# await_background COUNT waits for so many more of those commands, and prints their output.
await_background() {
  local count start status seconds log command
  for ((count = 0; count < $1; ++count)); do
    start=$SECONDS
    read -r status seconds log command <&9 || note_stage 0 1 "a background stage that vanished"
    printf '\n======== %s\n' "$command"
    cat "$log"
    note_stage $((SECONDS - start)) "$status" "waiting for $command, which took $seconds beside others"
  done
}
