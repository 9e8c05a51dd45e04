#!/usr/bin/env bash
# workloads.sh PTXAS TG-BENCH TEST-CUDA: for an H100, no kernel of the workloads spills registers, and
# the half products use tensor cores. The stand-in only gathers the kernels, so answers are wrong.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT
export TG_STAND_IN_GATHERS=$folder TG_CACHE_DIR=$folder/cache TG_DEV=NV

"$3" '[gather]'
[[ $(grep -l 'mma\.sync' "$folder"/*.ptx | wc -l) == 2 ]]

"$2" --check >"$folder/log" 2>&1 || true
cat "$folder/log"
# Each has got as far as its answer.
(($(grep -cE ': element [0-9]+ of row | is off by | right$' "$folder/log") >= 12))

for kernel in "$folder"/*.ptx; do
  "$1" --warn-on-spills --warning-as-error --gpu-name sm_90 "$kernel" -o "$folder/cubin" ||
    { echo "in $kernel" && exit 1; }
done
