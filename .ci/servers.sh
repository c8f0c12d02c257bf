# shellcheck shell=bash
# For scripts that start servers: a folder and processes that go when the script ends, and waiting.

work=$(mktemp -d)
mkdir "$work/logs"
declare -A servers=()

clean_up() {
  local status=$?
  if ((status != 0 && ${#servers[@]} > 0)); then
    tail -n 15 "$work"/logs/* >&2
  fi
  kill "${servers[@]}" 2>/dev/null || true
  wait
  rm -rf "$work"
}
trap clean_up EXIT

step() {
  printf -- '-- %s (at %d s)\n' "$1" "$SECONDS"
}

fail() {
  echo "$1" >&2
  exit 1
}

# start NAME COMMAND... runs a server, which must not end before the script does.
start() {
  "${@:2}" >"$work/logs/$1" 2>&1 &
  servers[$1]=$!
}

# wait_for WHAT COMMAND... repeats the command until it succeeds. `set -e` does not apply inside it.
wait_for() {
  local deadline=$((SECONDS + 180)) is_done=false name
  while true; do
    "${@:2}" >"$work/attempt" 2>&1 && is_done=true
    for name in "${!servers[@]}"; do
      kill -0 "${servers[$name]}" 2>/dev/null || fail "$name ended during the wait for $1"
    done
    if $is_done; then
      return
    fi
    ((SECONDS < deadline)) || fail "gave up waiting for $1: $(cat "$work/attempt")"
    sleep 0.5
  done
}

http() {
  curl --silent --show-error --fail-with-body --noproxy '*' --max-time 30 "$@"
}
