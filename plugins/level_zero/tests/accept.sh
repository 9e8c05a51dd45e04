#!/usr/bin/env bash
# accept.sh SPIRV-VAL OCLOC ARCH TG-CONFORMANCE [ARGUMENT...]: compiles the suite's kernels with no
# driver, and has Khronos's validator and Intel's compiler take each.
set -euo pipefail
# shellcheck source=plugins/tests/stand_in/gather.sh
source "$(dirname "$0")/../../tests/stand_in/gather.sh"

"$4" "ZE::$3" "${@:5}" --compile-only --dump "$folder"
options="-ze-opt-greater-than-4GB-buffer-required -ze-fp32-correctly-rounded-divide-sqrt"
kernels=0 refused=0
for kernel in "$folder"/*.spv; do
  { "$1" --target-env spv1.2 "$kernel" &&
    "$2" compile -q -spirv_input -file "$kernel" -device "$3" -options "$options" \
      -out_dir "$folder/native" -output kernel; } || { echo "in $kernel" && refused=$((refused + 1)); }
  kernels=$((kernels + 1))
done
echo "both accept $((kernels - refused)) of $kernels kernels"
((refused == 0))
