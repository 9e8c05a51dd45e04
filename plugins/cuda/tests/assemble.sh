#!/usr/bin/env bash
# assemble.sh PTXAS TG-CONFORMANCE DEV [ARGUMENT...]: compiles the suite's kernels with no driver, and
# has NVIDIA's assembler take each.
set -euo pipefail

folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

"${@:2}" --compile-only --dump "$folder"
# Since CUDA 13, it takes PTX for sm_70 but makes code only for later chips.
arch=${3##*:}
for kernel in "$folder"/*.ptx; do
  "$1" --warning-as-error --gpu-name "${arch/sm_70/sm_75}" "$kernel" -o "$folder/cubin" ||
    { echo "in $kernel" && exit 1; }
done
