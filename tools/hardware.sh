#!/usr/bin/env bash
# hardware.sh PROGRAMS DEV REPORT: runs the checks and the benchmarks that lie in the folder PROGRAMS
# on one device, and writes all that they print to the file REPORT.
set -uo pipefail

(($# == 3)) || { echo "usage: hardware.sh PROGRAMS DEV REPORT" >&2 && exit 2; }
programs=$1 dev=$2 report=$3
outcomes=() status=0

describe_machine() {
  echo "device:    $dev"
  echo "date:      $(date -u '+%Y-%m-%d %H:%M UTC')"
  echo "commit:    $(git -C "$(dirname "$0")" describe --always --dirty 2>/dev/null || echo unknown)"
  echo "system:    $(uname -srm) $(sed -n 's/^PRETTY_NAME=//p' /etc/os-release 2>/dev/null)"
  echo "processor: $(sed -n '/^model name/{s/[^:]*: //p;q;}' /proc/cpuinfo 2>/dev/null ||
    sysctl -n machdep.cpu.brand_string)"
}

# step PROGRAM [ARGUMENT...]
step() {
  local start=$SECONDS code=0 outcome=passed
  printf '\n== %s\n' "$*"
  TG_DEV=$dev "$programs/$1" "${@:2}" || code=$?
  ((code == 0)) || outcome="FAILED with status $code" status=1
  outcomes+=("$(printf '%-15s%s in %d s' "$1" "$outcome" $((SECONDS - start)))")
  return "$code"
}

run_all() {
  describe_machine
  if step tg-devices "$dev"; then
    step tg-conformance "$dev" --timeout 600
    step tg-bench
  else
    outcomes+=("Nothing else was run, since the device does not work.")
  fi
  printf '\n== summary\n'
  printf '%s\n' "${outcomes[@]}"
  return "$status"
}

# The draft grows as the run goes, so that it survives a driver that takes the machine down.
draft=$report.partial
: >"$draft" || exit 2
run_all 2>&1 | tee "$draft"
codes=("${PIPESTATUS[@]}")
{ ((codes[1] == 0)) && mv "$draft" "$report"; } || exit 2
printf '\nNothing has been sent. Please read this report, and attach it to an issue:\n%s\n' "$report"
exit "${codes[0]}"
