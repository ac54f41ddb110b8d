# shellcheck shell=bash
# What the tests of installing share. Each runs in an empty folder outside the checkout, and reports in TAP.
set -uo pipefail

# shellcheck disable=SC2034 # for the scripts that source this file
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
work=$(mktemp -d)
steps=0 failures=0
trap 'rm -rf "$work"; echo "1..$steps"; ((failures == 0)) || exit 1' EXIT
cd "$work" || exit
unset LUA_PATH LUA_PATH_5_4 LUA_CPATH LUA_CPATH_5_4 GPULUA_PROGRAM

# step NAME COMMAND...: one test. A function fails at the first of its commands that does.
step() {
  local status
  (set -e && "${@:2}") >"$work/output" 2>&1
  status=$?
  if ((status == 0)); then
    echo "ok $((++steps)) - $1"
  else
    echo "not ok $((++steps)) - $1"
    sed 's/^/# /' "$work/output"
    failures=$((failures + 1))
  fi
}

# A step that the rest need.
first_step() {
  step "$@"
  ((failures == 0)) || exit
}

skip_step() { echo "ok $((++steps)) - # SKIP $1 ($2)"; }

# prints EXPECTED COMMAND...
prints() {
  local output
  output=$("${@:2}")
  diff <(echo "$1") <(echo "$output")
}

# finds_none GREP_ARGUMENT...: of the lines of standard input, or of files.
finds_none() {
  local status=0
  grep "$@" || status=$?
  ((status == 1))
}

job='local rain = require("gpulua").array {3, 1, 4, 1, 5}
print(rain:scan(), rain:mean {by = {"Oslo", "Lima", "Oslo", "Lima", "Oslo"}})'
# works COMMAND...: it scans and groups. It takes the source of a script as its last argument.
works() { prints $'i64[5] {3, 4, 8, 9, 14}\tf64[2] {1.0, 4.0}' "$@" "$job"; }

# build_project SOURCE_FOLDER BUILD_FOLDER [CMAKE_OPTION...]
build_project() {
  cmake -S "$1" -B "$2" -G Ninja "${@:3}"
  ninja -C "$2" -j 1
}

# Of spec/install/host: each of its programs works, and holds Lua the way it was linked and no other.
check_hosts() {
  local library
  for library in gpulua static; do
    step "gpulua::$library with a shared Lua" works "$1/${library}_with_shared_lua"
    step "gpulua::$library with a static Lua, and no second one" works "$1/${library}_with_static_lua" --no-shared-lua
  done
}
