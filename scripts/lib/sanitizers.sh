# shellcheck shell=bash
# shellcheck disable=SC2154,SC2034 # shares variables with scripts/test
# Building and running under sanitizers, for scripts/test. Each has a folder inside the tests' own build.

# The programs that run kernels are left out: the emulator's fibres switch stacks behind a sanitizer's back.
mapfile -t asan_programs < <(cd "$root" && printf '%s\n' spec/core/*_test.c | grep -v /cuda_)
mapfile -t tsan_programs < <(cd "$root" && printf '%s\n' spec/core/{cpu,device,embed,memory,pool}_*_test.c)

# The specs ask for more memory than there is, use the library after a fork, and exit with tasks unjoined.
export ASAN_OPTIONS=detect_leaks=1:allocator_may_return_null=1 UBSAN_OPTIONS=print_stacktrace=1
export TSAN_OPTIONS=halt_on_error=1:allocator_may_return_null=1:die_after_fork=0:report_thread_leaks=0:atexit_sleep_ms=0

# build_sanitized NAME SANITIZERS PROGRAM_SOURCE...: builds the gpulua program and those of the tests that CMake knows.
# The emulator is never sanitized, so that of the plain build serves.
build_sanitized() {
  local folder=$build/$1 flags="-O1 -g1 -fno-omit-frame-pointer -fsanitize=$2 -fno-sanitize-recover=all" targets
  targets=$(basename --suffix=.c "${@:3}")
  # shellcheck disable=SC2016 # for the inner shell
  check "build for $1" bash -c '
    cmake -S . -B "$0" -G Ninja -DGPULUA_TESTS=ON -DCMAKE_BUILD_TYPE=Sanitized "-DCMAKE_C_FLAGS=$1" \
      "-DGPULUA_BUILT_EMULATOR=$3" &&
      ninja -C "$0" gpulua spec_host spec_failing $(ninja -C "$0" -t targets all | cut -d: -f1 | grep -xF "$2")' \
    "$folder" "$flags" "$targets" "$build/emulator"
}

# run_sanitized NAME PATTERN PROGRAM_SOURCE...: busted runs inside the sanitized program, on the specs with the pattern.
# libduckdb is not instrumented.
run_sanitized() {
  local program=$build/$1/gpulua file
  for file in $(spec_files "$2"); do
    suite "$file ($1)" env -u GPULUA_LIBDUCKDB GPULUA_DEVICE=cpu SPEC_QUICK=1 SPEC_SANITIZED=1 \
      GPULUA_PROGRAM="$program" "$program" scripts/lib/busted.lua --ignore-lua --output=TAP "$file"
  done
  run_programs "$build/$1" "${@:3}"
}
