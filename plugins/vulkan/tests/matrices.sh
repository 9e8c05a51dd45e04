#!/usr/bin/env bash
# matrices.sh TG-CONFORMANCE SPIRV-TOOLS-FOLDER: compiles for a GPU with every feature and no
# hardware, and has Khronos's validator check each kernel.
set -euo pipefail

PATH=$2:$PATH
folder=$(mktemp -d)
trap 'rm -r "$folder"' EXIT

"$1" VK::f16-denormals,f64,subgroups=32,matrices --compile-only --dump "$folder" --quick \
  'abilities/fragments/*' 'abilities/subgroups/*' 'opcodes/f16*' tensors
grep -q OpCooperativeMatrixMulAddKHR "$folder"/contract*.spvasm
for kernel in "$folder"/*.spvasm; do
  spirv-as --target-env vulkan1.2 "$kernel" -o "$folder/kernel.spv"
  spirv-val --target-env vulkan1.2 "$folder/kernel.spv" || { echo "in $kernel" && exit 1; }
done
