# shellcheck shell=bash
# Runs the jobs of one part of scripts/test on all cores, and counts their results.

cores=$(nproc)
job_seconds=${GPULUA_TEST_TIMEOUT:-600}
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; wait; rm -rf "$scratch"' EXIT

job_names=() job_kinds=()
passed=0 failed=0 skipped=0 part_note=

start_job() {
  local log=$scratch/${#job_names[@]}.log
  job_kinds+=("$1") job_names+=("$2")
  shift 2
  while (($(jobs -rp | wc -l) >= cores)); do wait -n; done
  (
    trap 'kill $!' TERM
    timeout --kill-after=10 "$job_seconds" "$@" </dev/null &
    wait $!
    echo $? >"$log.status"
  ) >"$log" 2>&1 &
}

# check NAME COMMAND...: one test, which passes if the command succeeds.
check() { start_job check "$@"; }

# suite NAME COMMAND...: many tests, which the command reports in the Test Anything Protocol.
suite() { start_job suite "$@"; }

# note TEXT: for the current part's line.
note() { part_note=$1; }

# skip REASON: the current part cannot run.
skip() {
  skipped=$((skipped + 1))
  note "$1"
}

# Prints how many tests a TAP log passed, failed, skipped and planned.
count_tap() {
  awk '/^1\.\.[0-9]+/ { planned += substr($1, 4) }
       /^(not )?ok [0-9]/ { if (/# SKIP/) skipped++; else if (/^ok/) passed++; else failed++ }
       END { print passed + 0, failed + 0, skipped + 0, planned + 0 }' "$1"
}

collect_job() {
  local name=${job_names[$1]} log=$scratch/$1.log status good=0 bad=0 pending=0 planned problem=
  status=$(cat "$log.status" 2>/dev/null || echo unknown)
  [[ $status == 0 ]] || problem="exit status $status"
  if [[ ${job_kinds[$1]} == suite ]]; then
    read -r good bad pending planned < <(count_tap "$log")
    ((bad == 0)) || problem="$bad failed"
    ((planned > 0 && planned == good + bad + pending)) || problem="crashed or ran no test (exit status $status)"
    sed -n "s|^\(not \)\?ok [0-9].*# SKIP *|  skipped in $name: |p" "$log"
  elif [[ -z $problem ]]; then
    good=1
  fi
  [[ $status != 124 ]] || problem="still running after $job_seconds s"
  if [[ -n $problem ]]; then
    ((bad > 0)) || bad=1
    echo "--- FAILED $name: $problem"
    grep -av '^ok [0-9]' "$log"
    echo
  fi
  passed=$((passed + good)) failed=$((failed + bad)) skipped=$((skipped + pending))
  rm -f "$log" "$log.status"
}

# run_part NAME COMMAND...: the command starts jobs or skips; this waits for them and prints the part's line.
run_part() {
  local index start=$SECONDS before=("$passed" "$failed" "$skipped")
  job_names=() job_kinds=() part_note=
  "${@:2}"
  wait
  for index in "${!job_names[@]}"; do collect_job "$index"; done
  if ((${#job_names[@]} == 0)) && [[ -z $part_note ]]; then
    echo "--- FAILED $1: found nothing to run"
    failed=$((failed + 1))
  fi
  printf '%-10s %4d s  passed %d, failed %d, skipped %d%s\n' "$1" $((SECONDS - start)) $((passed - before[0])) \
    $((failed - before[1])) $((skipped - before[2])) "${part_note:+: $part_note}"
}

finish() {
  echo "$passed passed, $failed failed, $skipped skipped"
  exit $((failed > 0))
}
