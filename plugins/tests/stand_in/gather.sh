# shellcheck shell=bash
# For scripts that inspect kernels, which they gather in $folder.

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

# gather PROGRAM [ARGUMENT...]: the stand-in writes kernels there and runs none, so answers are wrong.
gather() { TG_STAND_IN_GATHERS=$folder TG_CACHE_DIR=$folder/cache "$@"; }

# gather_workloads TG-BENCH
gather_workloads() {
  gather "$1" --check >"$folder/log" 2>&1 || true
  cat "$folder/log"
  # Each has got as far as its answer.
  (($(grep -cE ': element [0-9]+ of row | is off by | right$' "$folder/log") >= 12))
}
