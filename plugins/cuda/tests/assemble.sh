#!/usr/bin/env bash
# assemble.sh PTXAS TG-CONFORMANCE DEV [ARGUMENT...]: compiles the suite's kernels with no driver, and
# has NVIDIA's assembler take each.
set -euo pipefail
# shellcheck source=plugins/tests/stand_in/gather.sh
source "$(dirname "$0")/../../tests/stand_in/gather.sh"

"${@:2}" --compile-only --dump "$folder"
arch=${3##*:}
# Since CUDA 13, it takes PTX for sm_70 but makes code only for later chips.
[[ $("$1" --version) == *"release 12."* ]] || arch=${arch/sm_70/sm_75}
kernels=0
for kernel in "$folder"/*.ptx; do
  "$1" --warning-as-error --gpu-name "$arch" "$kernel" -o "$folder/cubin" ||
    { echo "in $kernel" && exit 1; }
  kernels=$((kernels + 1))
done
echo "ptxas assembles all $kernels kernels for $arch"
