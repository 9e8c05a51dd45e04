#!/usr/bin/env bash
# workloads.sh PTXAS TG-BENCH TEST-CUDA: for an H100, no kernel of the workloads spills registers, and
# the half products use tensor cores.
set -euo pipefail
# shellcheck source=plugins/tests/stand_in/gather.sh
source "$(dirname "$0")/../../tests/stand_in/gather.sh"

gather "$3" '[gather]'
[[ $(grep -l 'mma\.sync' "$folder"/*.ptx | wc -l) == 2 ]]

gather_workloads "$2"
kernels=0
for kernel in "$folder"/*.ptx; do
  "$1" --warn-on-spills --warning-as-error --gpu-name sm_90 "$kernel" -o "$folder/cubin" ||
    { echo "in $kernel" && exit 1; }
  kernels=$((kernels + 1))
done
echo "none of $kernels kernels spills"
