#!/usr/bin/env bash
# Tests what tools/dev would install, on a system whose commands only say how they were called.
set -euo pipefail

tools=$(cd "$(dirname "${BASH_SOURCE[0]}")/../.." && pwd)
fake=$(mktemp -d)
trap 'rm -r "$fake"' EXIT
for name in sudo apt-get; do
  printf '#!/bin/sh\necho %s "$@"\n' "$name" >"$fake/$name"
  chmod +x "$fake/$name"
done
PATH=$fake:$PATH
unset TG_SKIP_SETUP
# shellcheck source=tools/setup.sh
source "$tools/setup.sh"

is_debian_12() { [[ $system == debian ]]; }
id() { echo "$user"; }

# expect STATUS PATTERN NEED...
expect() {
  local output status=0
  output=$(require "${@:3}" 2>&1) || status=$?
  # shellcheck disable=SC2053  # it is a pattern
  [[ $status == "$1" && $output == $2 ]] || { echo "wanted $1 and $2, got $status and: $output" && exit 1; }
}

present=("shell command sh" "library header absent.h vector")
absent=("one command tg-absent" "two header tg/absent.h" "three llvm 0")

system=debian user=0
expect 0 "" "${present[@]}"
expect 0 $'Installing one two three\napt-get -q update\napt-get -q install*recommends one two three' \
  "${present[@]}" "${absent[@]}"
user=1000
expect 0 "*sudo*apt-get -q install*one two three" "${absent[@]}"
expect_source() {
  local listed=$1
  # shellcheck disable=SC2317  # security_source calls it
  apt-get() { echo "$listed"; }
  [[ $(security_source) == "$2" ]] || { echo "wanted '$2' for: $1" && exit 1; }
  unset -f apt-get
}
expect_source $'other http://a/b/\nbookworm http://mirror/debian/' \
  "deb http://mirror/debian-security bookworm-security main"
expect_source $'bookworm http://mirror/debian/\nbookworm-security http://mirror/s/' ""
expect_source "" ""
system=other
expect 0 "" "${present[@]}"
expect 1 "Install what Debian calls: one two three*TG_SKIP_SETUP=1." "${present[@]}" "${absent[@]}"
TG_SKIP_SETUP=1 expect 0 "" "${absent[@]}"

has_command() { [[ $1 == "$conda_tool" ]]; }
mamba() { echo "mamba $*" && mkdir -p "$5"; }
# expect_conda STATUS PATTERN
expect_conda() {
  # shellcheck disable=SC2317  # expect calls it
  require() { require_conda "$fake/conda"; }
  expect "$@"
}

conda_packages=(one=1 two) conda_tool=none
expect_conda 1 "*conda-forge: one=1 two*put micromamba*on the PATH*"
TG_SKIP_SETUP=1 expect_conda 0 ""
conda_tool=mamba
expect_conda 0 "*mamba create*--prefix $fake/conda *conda-forge --no-deps one=1 two"
expect_conda 0 ""
conda_packages=(one=2 two)
expect_conda 0 "*mamba create*one=2 two"

require_conda() { require_python "$fake/python"; }
python_packages=(three=3)
expect_conda 0 "*mamba create*--prefix $fake/python *conda-forge three=3"
