#!/usr/bin/env bash
# workloads.sh LLVM-TOOLS TG-BENCH TEST-AMD: for an MI300X, no kernel of the workloads spills
# registers, and the half products use matrix instructions.
set -euo pipefail
# shellcheck source=plugins/tests/stand_in/gather.sh
source "$(dirname "$0")/../../tests/stand_in/gather.sh"

gather "$3" '[gather]'
products=0
for kernel in "$folder"/*.hsaco; do
  [[ $("$1/llvm-objdump" --disassemble "$kernel") != *v_mfma_f32* ]] || products=$((products + 1))
done
((products == 2))

gather_workloads "$2"
kernels=0
for kernel in "$folder"/*.hsaco; do
  notes=$("$1/llvm-readelf" --notes "$kernel")
  (($(grep -cE '[sv]gpr_spill_count: +0$' <<<"$notes") == 2)) ||
    { echo "$kernel:" && grep _spill_count <<<"$notes" && exit 1; }
  kernels=$((kernels + 1))
done
echo "none of $kernels kernels spills"
