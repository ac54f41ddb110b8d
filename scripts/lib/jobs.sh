# shellcheck shell=bash
# Runs the jobs of scripts/test on all cores, and counts their results. A part's jobs start as soon as there is a free
# slot, even while the part before it is still running.

# One more than the cores, since many specs mostly wait.
slots=$(($(nproc) + 1))
job_seconds=${GPULUA_TEST_TIMEOUT:-600}
scratch=$(mktemp -d)
trap 'jobs -p | xargs -r kill 2>/dev/null; wait; rm -rf "$scratch"' EXIT

job_names=() job_kinds=()
# For each part that has been started: the number of jobs up to its last one, its note, and whether it was skipped.
part_names=() part_ends=() part_notes=() part_skips=()
declare -A part_failures=()
reported_parts=0 collected_jobs=0
passed=0 failed=0 skipped=0 busy_seconds=0

start_job() {
  local log=$scratch/${#job_names[@]}.log
  job_kinds+=("$1") job_names+=("$2")
  shift 2
  while (($(jobs -rp | wc -l) >= slots)); do wait -n; done
  report_finished_parts
  (
    trap 'kill $!' TERM
    SECONDS=0
    timeout --kill-after=10 "$job_seconds" "$@" </dev/null &
    wait $!
    echo $? $SECONDS >"$log.status"
  ) >"$log" 2>&1 &
}

# check NAME COMMAND...: one test, which passes if the command succeeds.
check() { start_job check "$@"; }

# suite NAME COMMAND...: many tests, which the command reports in the Test Anything Protocol.
suite() { start_job suite "$@"; }

# note TEXT: for the current part's line.
note() { part_notes[${#part_names[@]}]=$1; }

# skip REASON: the current part cannot run.
skip() {
  part_skips[${#part_names[@]}]=1
  note "$1"
}

# Prints how many tests a TAP log passed, failed, skipped and planned.
count_tap() {
  awk '/^1\.\.[0-9]+/ { planned += substr($1, 4) }
       /^(not )?ok [0-9]/ { if (/# SKIP/) skipped++; else if (/^ok/) passed++; else failed++ }
       END { print passed + 0, failed + 0, skipped + 0, planned + 0 }' "$1"
}

# skip_reasons NAME LOG: a line for each skipped test. Its reason follows a line number or is in parentheses at the end.
skip_reasons() {
  sed -n 's/^\(not \)\?ok [0-9].*# SKIP *//p' "$2" |
    sed -E "s/^[^ ]+:[0-9]+: //; t; s/.* \((.*)\)$/\1/; t; s|.*|see $1|"
}

collect_job() {
  local name=${job_names[$1]} log=$scratch/$1.log status=unknown seconds=0 good=0 bad=0 pending=0 planned problem=
  [[ ! -s $log.status ]] || read -r status seconds <"$log.status"
  busy_seconds=$((busy_seconds + seconds))
  [[ $status == 0 ]] || problem="exit status $status"
  if [[ ${job_kinds[$1]} == suite ]]; then
    read -r good bad pending planned < <(count_tap "$log")
    ((bad == 0)) || problem="$bad failed"
    ((planned > 0 && planned == good + bad + pending)) || problem="crashed or ran no test (exit status $status)"
    skip_reasons "${name% (*}" "$log" >>"$scratch/skips"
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

report_next_part() {
  local part=$((reported_parts++)) first=$collected_jobs before=("$passed" "$failed" "$skipped" "$busy_seconds")
  while ((collected_jobs < part_ends[part])); do collect_job $((collected_jobs++)); done
  skipped=$((skipped + ${part_skips[part]:-0}))
  if ((first == collected_jobs)) && [[ -z ${part_notes[part]:-} ]]; then
    echo "--- FAILED ${part_names[part]}: found nothing to run"
    failed=$((failed + 1))
  fi
  part_failures[${part_names[part]}]=$((failed - before[1]))
  printf '%-10s %4d s  passed %d, failed %d, skipped %d%s\n' "${part_names[part]}" $((busy_seconds - before[3])) \
    $((passed - before[0])) $((failed - before[1])) $((skipped - before[2])) "${part_notes[part]:+: ${part_notes[part]}}"
}

report_finished_parts() {
  local job
  while ((reported_parts < ${#part_names[@]})); do
    for ((job = collected_jobs; job < part_ends[reported_parts]; job++)); do
      [[ -s $scratch/$job.log.status ]] || return 0
    done
    report_next_part
  done
}

# start_part NAME COMMAND...: the command starts jobs or skips. The part's line is printed once they have all ended.
start_part() {
  "${@:2}"
  part_names+=("$1") part_ends+=("${#job_names[@]}")
}

# await_part NAME: waits until that part, which has been started, is reported.
await_part() {
  until report_finished_parts && [[ " ${part_names[*]:0:reported_parts} " == *" $1 "* ]]; do
    if [[ -n $(jobs -rp) ]]; then wait -n; else report_next_part; fi
  done
}

# has_failed PART...: whether any of those has, of the parts that are reported.
has_failed() {
  local part
  for part in "$@"; do ((${part_failures[$part]:-0} == 0)) || return 0; done
  return 1
}

finish() {
  ((${#part_names[@]} == 0)) || await_part "${part_names[-1]}"
  [[ ! -s $scratch/skips ]] || { echo "skipped, by reason:" && sort "$scratch/skips" | uniq -c | sort -rn; }
  echo "$passed passed, $failed failed, $skipped skipped"
  exit $((failed > 0))
}
