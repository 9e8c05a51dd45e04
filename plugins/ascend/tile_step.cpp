#include "tile_step.hpp"

#include <algorithm>

namespace tg::ascend {
namespace {

constexpr int stored_dtype(int dtype) { return dtype == TG_BOOL ? +TG_U8 : dtype; }

}  // namespace

VectorKernel::VectorKernel(const Outline& outline, const Chip& chip)
    : outline(outline),
      chip(chip),
      unit(chip.core),
      statements(sdk::emit_statements(outline.kernel.view(), scalar_dialect())),
      scalar_budget(3 * std::ssize(statements)) {}

std::string ScalarScope::define(Id value, std::string& code) {
  for (const Id id : kernel_.outline.needs({value})) {
    if (kernel_.outline[id].op != TG_OP_BUFFER && defined_.insert(id).second)
      code += kernel_.statements[id];
  }
  return fmt::format("v{}", value);
}

Access access_of(const Outline& outline, const Core& core, Id load, Id axis) {
  const tg_inst& inst = outline[load];
  if (!outline.uses(load, axis)) return Access::Uniform;
  const std::int64_t stride = outline.stride(inst.args[1], axis).value_or(0);
  if (stride < 1 || outline.uses(inst.args[2], axis)) return Access::LaneByLane;
  if (stride == 1) return Access::Consecutive;
  const int size = sdk::byte_size(inst.dtype);
  const bool gathers = core.is_split && holds(core.gather, size == 2 ? TG_I16 : TG_I32) &&
                       (size == 2 || size == 4) && stride <= UINT32_MAX / size;
  return gathers ? Access::Strided : Access::LaneByLane;
}

TileStep::TileStep(VectorKernel& kernel, Id axis, std::string start, const std::string& count)
    : kernel_(kernel),
      outline_(kernel.outline),
      unit_(kernel.unit),
      axis_(axis),
      start_(std::move(start)),
      scope_(kernel) {
  add_line(unit_.code, "{{\nconst int32_t n = {};", count);
  if (axis != absent) add_line(unit_.code, "const int64_t v{} = {};", axis, start_);
  begin_ = unit_.code.size();
}

bool TileStep::is_uniform(Id id) const {
  return !outline_.uses(id, axis_) && !outline_.follows_fold(id);
}

Tile TileStep::value(Id id) {
  if (const auto known = tiles_.find(id); known != tiles_.end()) return known->second;
  const Tile tile = compute(id);
  return tiles_[id] = tile;
}

Tile TileStep::compute(Id id) {
  const tg_inst& inst = outline_[id];
  const Core& core = kernel_.chip.core;
  if (is_uniform(id)) return {scope_.define(id, scalars_), inst.dtype, true};
  if (inst.op == TG_OP_LOAD) {
    const Access access = access_of(outline_, core, id, axis_);
    return access == Access::LaneByLane ? lane_by_lane(id) : load(id, access);
  }
  Operands operands;
  const auto count = std::ranges::find(inst.args, absent) - inst.args;
  for (int slot = 0; slot < count; ++slot)
    operands[slot] = {"x", outline_[inst.args[slot]].dtype, is_uniform(inst.args[slot])};
  if (!VectorUnit::can_apply(core, inst.op, inst.dtype, operands)) return lane_by_lane(id);
  for (int slot = 0; slot < count; ++slot) operands[slot] = value(inst.args[slot]);
  return unit_.apply(inst.op, inst.dtype, operands);
}

std::string TileStep::address(const tg_inst& access) {
  const tg_inst& buffer = outline_[access.args[0]];
  return fmt::format("b{} + {} * {}", buffer.imm, scope_.define(access.args[1], scalars_),
                     sdk::byte_size(buffer.dtype));
}

Tile TileStep::load(Id id, Access access) {
  const tg_inst& inst = outline_[id];
  const int size = sdk::byte_size(inst.dtype);
  const std::string mask = inst.args[2] == absent ? "" : scope_.define(inst.args[2], scalars_);
  Tile tile{fmt::format("in[TILE * {}]", input_bytes_), TG_U8};
  if (!mask.empty()) copies_ += fmt::format("if ({}) ", mask);
  if (access == Access::Consecutive) {
    add_line(copies_, "tg_copy_in({}, {}, n * {});", tile.text, address(inst), size);
    input_bytes_ += size;
  } else {
    add_line(copies_, "tg_copy_in({}, {}, {}, n, {}u);", tile.text, address(inst), size,
             (*outline_.stride(inst.args[1], axis_) - 1) * size);
    input_bytes_ += block_bytes;
    if (kernel_.block_offsets.text.empty()) kernel_.block_offsets = unit_.temporary(TG_U32);
    const Tile packed = unit_.temporary(size == 2 ? TG_I16 : TG_I32);
    add_line(unit_.code, "Gather({}, {}, {}, 0, n);", packed.text, tile.as(packed.dtype).text,
             kernel_.block_offsets.text);
    tile = packed;
  }
  if (!mask.empty()) {
    add_line(unit_.code, "if (!{}) Duplicate({}, (uint16_t)0, (n * {} + 1) / 2);", mask,
             tile.as(TG_U16).text, size);
  }
  return unit_.convert(tile.as(stored_dtype(inst.dtype)), inst.dtype);
}

Tile TileStep::lane_by_lane(Id id) {
  const int dtype = outline_[id].dtype;
  if (outline_.follows_fold(id))
    decline("the vector unit lacks `" + sdk::to_text(outline_.kernel.view(), id) + "`");
  kernel_.scalar_budget -= std::ssize(outline_.needs({id}));
  if (kernel_.scalar_budget < 0) decline("the scalar unit would repeat much of its work");
  const Tile tile = unit_.temporary(dtype == TG_BF16 ? TG_U16 : stored_dtype(dtype));
  std::string& code = unit_.code;
  code += "tg_sync<HardEvent::V_S>(pipe);\nfor (int32_t lane = 0; lane < n; ++lane) {\n";
  if (axis_ != absent) add_line(code, "const int64_t v{} = {} + lane;", axis_, start_);
  const std::string name = ScalarScope(kernel_).define(id, code);
  add_line(code, "{}.SetValue(lane, {});\n}}\ntg_sync<HardEvent::S_V>(pipe);", tile.text, name);
  return unit_.convert(tile.as(stored_dtype(dtype)), dtype);
}

void TileStep::store() {
  std::string moves, copies;
  std::int64_t bytes = 0;
  for (const Id id : outline_.stores) {
    const tg_inst& inst = outline_[id];
    const int dtype = stored_dtype(outline_[inst.args[2]].dtype), size = sdk::byte_size(dtype);
    const bool is_wide_scalar = is_uniform(inst.args[2]) && size > 4;
    const Tile tile =
        unit_.convert(is_wide_scalar ? lane_by_lane(inst.args[2]) : value(inst.args[2]), dtype);
    add_line(moves, "DataCopy(out[TILE * {}], {}, (n * {} + 31) / 32 * 32);", bytes,
             tile.as(TG_U8).text, size);
    add_line(copies, "tg_copy_out({}, out[TILE * {}], n * {}{});", address(inst), bytes, size,
             kernel_.chip.core.is_split ? "" : ", edge.Get<uint8_t>()");
    bytes += size;
  }
  kernel_.output_bytes = bytes;
  add_line(unit_.code,
           "LocalTensor<uint8_t> out = outputs.AllocTensor<uint8_t>();\n{}"
           "outputs.EnQue(out);\nout = outputs.DeQue<uint8_t>();\n{}outputs.FreeTensor(out);",
           moves, copies);
}

void TileStep::finish() {
  if (input_bytes_ > 0) {
    add_line(scalars_,
             "LocalTensor<uint8_t> in = inputs.AllocTensor<uint8_t>();\n{}"
             "inputs.EnQue(in);\nin = inputs.DeQue<uint8_t>();",
             copies_);
    unit_.code += "inputs.FreeTensor(in);\n";
  }
  unit_.code.insert(begin_, scalars_).append("}\n");
  kernel_.input_bytes = std::max(kernel_.input_bytes, input_bytes_);
}

}  // namespace tg::ascend
