#include "compiler.hpp"

#include <algorithm>

#include "api.hpp"
#include "claim.hpp"
#include "tg/sdk/blob.hpp"
#include "toolkit.hpp"

namespace tg::ascend {
namespace {

struct SourceFile {
  Unit unit;
  std::string text;
};

std::uint32_t magic_of(Unit unit, const Chip& chip) {
  if (!chip.core.is_split || unit == Unit::Both) return api::whole_core_binary;
  return unit == Unit::Cube ? api::cube_binary : api::vector_binary;
}

void write_blob(const std::vector<Phase>& phases, const std::vector<SourceFile>& files,
                const tg_kernel& kernel, bool is_native, const Chip& chip,
                const tg_compile_output& output) {
  std::string blob;
  sdk::append_bytes(blob, BlobHeader{kernel.binding_count, kernel.scalar_count, is_native,
                                     static_cast<std::uint32_t>(phases.size()),
                                     static_cast<std::uint32_t>(files.size())});
  for (const Phase& phase : phases) {
    BlobLaunch launch{.cores = phase.cores};
    phase.name.copy(launch.entry.data(), launch.entry.size() - 1);
    launch.binary = std::ranges::find(files, phase.unit, &SourceFile::unit) - files.begin();
    sdk::append_bytes(blob, launch);
  }
  for (const auto& [unit, text] : files) {
    sdk::write(output.source, text);
    const std::string binary = build_binary(text, chip);
    sdk::append_bytes(blob, BinaryHeader{magic_of(unit, chip), binary.size()});
    blob += binary;
  }
  sdk::write(output.blob, blob);
}

void compile_phases(const std::vector<Phase>& phases, const tg_kernel& kernel, const Chip& chip,
                    const tg_compile_output& output) {
  std::vector<SourceFile> files;
  for (const Unit unit : {Unit::Vector, Unit::Cube}) {
    if (std::ranges::count(phases, unit, &Phase::unit) > 0)
      files.push_back({unit, source_of(phases, unit, kernel, chip)});
  }
  write_blob(phases, files, kernel, false, chip, output);
}

}  // namespace

void compile(const tg_target* target, const tg_kernel* kernel, const tg_compile_output* output) {
  const Chip& chip = chip_named(target->arch);
  compile_phases({scalar_phase(*kernel, chip)}, *kernel, chip, *output);
}

void claim(const tg_target* target, const tg_kernel* kernel, tg_claim* answer,
           const tg_compile_output* output) {
  const Chip& chip = chip_named(target->arch);
  const Outline outline({kernel->name,
                         {kernel->insts, kernel->insts + kernel->inst_count},
                         {kernel->table, kernel->table + kernel->table_count},
                         {kernel->binding_access, kernel->binding_access + kernel->binding_count},
                         kernel->scalar_count});
  std::optional<Launches> launches = cube_launches(outline, chip);
  if (!launches) launches = split_launches(outline, chip);
  if (!launches) launches = Launches{{vector_phase(outline, chip)}};
  compile_phases(launches->phases, *kernel, chip, *output);
  answer->workspace_bytes = launches->workspace_bytes;
}

void compile_source(const tg_target* target, const char* language, const char* source,
                    const tg_kernel* signature, const tg_compile_output* output) {
  if (std::string_view(language) != "ascendc") decline("its only language is ascendc");
  if (std::ranges::max(signature->group_size) > 1)
    throw sdk::Failure(TG_INVALID_ARGUMENT, "a block has no threads, so its group has to be 1");
  // The driver has to be told which cores a binary is for, as the source tells the compiler.
  const std::string text = source;
  const Unit unit = text.find("KERNEL_TYPE_MIX_") != std::string::npos       ? Unit::Both
                    : text.find("KERNEL_TYPE_AIC_ONLY") != std::string::npos ? Unit::Cube
                                                                             : Unit::Vector;
  write_blob({{signature->name, unit}}, {{unit, text}}, *signature, true, chip_named(target->arch),
             *output);
}

}  // namespace tg::ascend
