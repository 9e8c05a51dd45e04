#!/usr/bin/env bash
# hardware.sh TG-DEVICES: tests the report of `tools/dev hardware`. The two long programs only say
# how they were called.
set -euo pipefail

tools=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
report="$folder/a report.txt"

ln -s "$1" "$folder/tg-devices"
cat >"$folder/tg-bench" <<'END'
#!/bin/sh
echo "${0##*/} ran on $TG_DEV" >&2
[ "${0##*/}" != "$FAILING" ]
END
chmod +x "$folder/tg-bench"
ln -s tg-bench "$folder/tg-conformance"

# expect DEV STATUS PATTERN
expect() {
  local status=0
  TG_DEV=OTHER "$tools/hardware.sh" "$folder" "$1" "$report" >"$folder/output" || status=$?
  # shellcheck disable=SC2053  # it is a pattern
  [[ $status == "$2" && $(<"$report") == $3 && $(<"$folder/output") == *"$report" &&
    ! -e $report.partial ]] ||
    { echo "wanted $2 and $3, got $status and:" && cat "$folder/output" && exit 1; }
}

expect REF 0 "device:    REF*tg_ref*tg-conformance ran on REF*tg-bench ran on REF*tg-bench       passed*"
FAILING=tg-conformance expect REF 1 "*tg-conformance FAILED with status 1*tg-bench       passed*"
expect NOPE 1 "*no plugin is named NOPE*tg-devices     FAILED*Nothing else was run*"
[[ $(<"$report") != *"ran on"* ]]
[[ $("$tools/dev" hardware 2>&1) == usage:*"hardware DEV"* ]]
