// The layouts are those of "Matrix Fragments for mma" in NVIDIA's PTX ISA.
#include "tensor_cores.hpp"

#include "target.hpp"

namespace tg::cuda {

Spread::Step Spread::offset_of(int element) const {
  Step sum{0, 0};
  for (const Step& step : element_bits) {
    if (element % 2 != 0) sum = {sum.rows + step.rows, sum.columns + step.columns};
    element /= 2;
  }
  return sum;
}

TensorCore tensor_core(int capability, const tg_fragment& shape) {
  if (capability < turing) {
    // Each eight lanes multiply matrices of their own, so they take a quadrant of the sums.
    return {{{{{1, 0}, {2, 0}, {8, 0}, {0, 0}, {4, 0}}}, {{0, 1}, {0, 2}, {0, 4}, {0, 8}}},
            {{{{1, 0}, {2, 0}, {0, 0}, {0, 8}, {0, 4}}}, {{0, 1}, {0, 2}, {4, 0}, {8, 0}}},
            {{{{1, 0}, {0, 2}, {8, 0}, {0, 8}, {4, 0}}}, {{0, 1}, {2, 0}, {0, 4}}},
            "m8n8k4.row.row.f32.f32",
            "<2 x half>",
            {2, 2, 8},
            {{0, 0, 0}, {2, 2, 0}, {4, 4, 0}, {6, 6, 0}}};
  }
  // Four quadrants of 8 by 8, column after column. An instruction makes 8 columns.
  const Spread rows{{{{0, 2}, {0, 4}, {1, 0}, {2, 0}, {4, 0}}}, {{0, 1}, {8, 0}, {0, 8}}};
  const Spread columns{{{{2, 0}, {4, 0}, {0, 1}, {0, 2}, {0, 4}}}, {{1, 0}, {8, 0}, {0, 8}}};
  TensorCore core{
      rows, columns, rows, "m16n8k16.row.col.bf16", "i32", {4, 2, 4}, {{0, 0, 0}, {0, 2, 4}}, true};
  if (shape.input_dtype == TG_F32) {
    core.left = {{{{0, 1}, {0, 2}, {1, 0}, {2, 0}, {4, 0}}}, {{8, 0}, {0, 4}}};
    core.right = {{{{1, 0}, {2, 0}, {0, 1}, {0, 2}, {0, 4}}}, {{4, 0}, {0, 8}}};
    core.intrinsic = "m16n8k8.row.col.tf32";
    core.has_ldmatrix = false;
  } else if (shape.input_dtype == TG_F16) {
    core.intrinsic = "m16n8k16.row.col.f32.f32";
    core.register_type = "<2 x half>";
  }
  if (capability < ampere) {
    core.intrinsic = "m16n8k8.row.col.f32.f32";
    core.widths = {2, 1, 4};
    core.instructions = {{0, 0, 0}, {2, 1, 0}, {0, 2, 4}, {2, 3, 4}};
  }
  return core;
}

}  // namespace tg::cuda
