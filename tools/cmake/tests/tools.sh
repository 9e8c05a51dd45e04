#!/usr/bin/env bash
# tools.sh VERSION TOOL...: what every tool does alike.
set -euo pipefail

version=$1
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT
export DEV=CPU TERM=xterm-256color
unset TG_DEV

# expect STATUS STREAM TEXT COMMAND...: it ends so, with the text on stdout (1) or stderr (2), and
# with no control character but a newline on either.
expect() {
  local status=0
  "${@:4}" </dev/null >"$work/1" 2>"$work/2" || status=$?
  [[ $status == "$1" ]] && grep -qF -- "$3" "$work/$2" && ! grep -q '[[:cntrl:]]' "$work"/[12] && return
  echo "${*:4}: wanted $1 and '$3' in plain text, but got $status and:"
  cat -v "$work"/[12]
  exit 1
}

for tool in "${@:2}"; do
  name=$(basename "$tool")
  expect 0 1 "$name $version" "$tool" --version
  expect 0 1 --version "$tool" --help
  expect 2 2 "" "$tool" --no-such-flag
  case $name in
    tg-bench) works=(--check tiny_add) fails=(env DEV=ABSENT "$tool" tiny_add) ;;
    tg-conformance) works=(REF 'kernels/*') fails=("$tool" ABSENT) ;;
    tg-devices) works=(CPU) fails=("$tool" ABSENT) ;;
    tg-mnist) works=(--steps 2 --batch 8 --test-samples 8) fails=("$tool" --data "$work/absent") ;;
    tg-model) works=(chat --help) fails=("$tool" chat "$work" --prompt hello) ;;
    tg-run) works=(--help) fails=("$tool" "$work/absent.onnx") ;;
    *) echo "there is no case for $name" && exit 1 ;;
  esac
  expect 0 1 "" "$tool" "${works[@]}"
  expect 1 "$([[ $name == tg-devices ]] && echo 1 || echo 2)" "" "${fails[@]}"
done
