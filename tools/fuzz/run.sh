#!/usr/bin/env bash
# run.sh BUILD SECONDS JOBS: runs each fuzz target of that build, and fails if one has a finding.
set -euo pipefail
build=$1 seconds=$2 jobs=$3

# Each input is written to a file, which is far quicker in memory.
[[ ! -w /dev/shm ]] || export TMPDIR=/dev/shm
export UBSAN_OPTIONS=print_stacktrace=1

# fuzz_one BUILD SECONDS PROGRAM TARGET
fuzz_one() {
  local folder=$1/fuzz/$4
  mkdir -p "$folder"
  if "$1/lib/$3" "$4" "$folder" -max_total_time="$2" &>"$folder/log"; then
    awk -v name="$4" '$2 == "DONE" { printf "%s: %s inputs, %s edges\n", name, substr($1, 2), $4 }' "$folder/log"
  else
    tail -n 60 "$folder/log"
    echo "$4: FAILED; see $folder/log"
    return 1
  fi
}
export -f fuzz_one

for program in fuzz_models fuzz_core; do
  "$build/lib/$program" --list | sed "s/^/$program /"
done | xargs -n 2 -P "$jobs" bash -c 'fuzz_one "$@"' fuzz "$build" "$seconds"
