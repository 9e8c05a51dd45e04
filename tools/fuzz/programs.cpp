// Saved programs, and the kernels in them.
#include <algorithm>
#include <array>
#include <set>

#include "io/program_file.hpp"
#include "runtime/open_device.hpp"
#include "target.hpp"
#include "tg/creation.hpp"
#include "tg/ops.hpp"
#include "tg/sdk/blob.hpp"
#include "tg/sdk/dtype.hpp"

namespace tg::fuzz {
namespace {

using Tensors = std::vector<Tensor>;

/// The sizes of the format's parts; see docs/deployment.md.
constexpr std::size_t signature_and_version = 16, preamble_bytes = 40, data_alignment = 256;

/// Blobs and Targets are trusted, as machine code is. So a plugin gets only those that it made.
std::set<std::string, std::less<>> trusted;

/// The header, a NUL and the data, which get a preamble to suit; or else a whole file.
void run_program(std::string_view input) {
  std::string file(input);
  if (input.starts_with('{')) {
    const std::string_view header = take_part(input, {"\0", 1});
    file = std::string("\x89tgprog\n\1").append(preamble_bytes - 17, '\0');
    sdk::append_bytes(file, std::uint64_t{header.size()});
    file += header;
    file.resize((file.size() + data_alignment - 1) / data_alignment * data_alignment);
    file += input;
  }
  if (file.size() >= preamble_bytes) {
    const runtime::Digest sum =
        runtime::digest(std::string_view(file).substr(signature_and_version + sizeof sum));
    file.replace(signature_and_version, sizeof sum, runtime::bytes_of(&sum));
  }
  const std::string path = put("a.tgp", file);
  const io::ProgramFile program = io::read_program(path);
  const auto is_trusted = [](std::string_view bytes) { return trusted.contains(bytes); };
  if (is_trusted(runtime::bytes_of(&program.target)) &&
      std::ranges::all_of(program.blobs, is_trusted)) {
    expect(Program(path).inputs().size() == program.inputs.size(), "a program has its inputs");
  } else {
    for (const lower::Step& step : program.plan.steps) ir::verify(step.kernel, program.target);
  }
}

Texts program_seeds() {
  const std::string path = scratch() + "/a.tgp";
  const Tensor weight = tensor({1.0, 2.0}).realize();
  save_program(
      [&](const Tensors& in) {
        return Tensors{(in[0] * 3 + weight).gather(0, in[1]), in[0].slice(0, 0, 0)};
      },
      {zeros({2}), zeros({1}, kInt64)}, path);
  const io::ProgramFile program = io::read_program(path);
  trusted.emplace(runtime::bytes_of(&program.target));
  for (const std::string_view blob : program.blobs) trusted.emplace(blob);
  const std::string file = contents(path);
  const auto length = sdk::read_at<std::uint64_t>(file, preamble_bytes - 8);
  const std::size_t data =
      (preamble_bytes + length + data_alignment - 1) / data_alignment * data_alignment;
  return {file, file.substr(preamble_bytes, length) + '\0' + file.substr(data)};
}

/// The header is a small part of the file, so this changes one of its numbers.
std::string mutate_program(std::string_view input, Random& random) {
  constexpr std::string_view digits = "0123456789";
  constexpr std::array values{"0",
                              "1",
                              "2",
                              "3",
                              "256",
                              "-1",
                              "1e300",
                              "0.5",
                              "null",
                              "[]",
                              "{}",
                              "\"a\"",
                              "4294967296",
                              "576460752303423487",
                              "18446744073709551615"};
  const std::string_view header = input.substr(0, input.find('\0'));
  const std::size_t at = header.find_first_of(digits, random() % (header.size() + 1));
  if (at == std::string_view::npos) return {};
  return std::string(input).replace(at, input.find_first_not_of(digits, at) - at,
                                    any_of(values, random));
}

constexpr std::array kernel_devices{"REF::v16", "REF::h100", "REF::groups,words,loops=99999",
                                    "REF::scalar,basic,private=4096,bindings=4", "REF::claim"};

/// A byte for the Target, one for the form, and then the kernel.
std::string encoded(char device, const ir::Kernel& kernel) {
  std::string bytes{device, static_cast<char>(kernel.form)};
  sdk::append_kernel(bytes, kernel.view());
  return bytes;
}

std::optional<ir::Kernel> decoded(std::string_view input) try {
  const auto form = sdk::take<std::array<std::uint8_t, 2>>(input)[1];
  ir::Kernel kernel = sdk::take_kernel(input);
  kernel.form = form;
  return kernel;
} catch (const sdk::Failure&) {
  return {};
}

void run_kernel(std::string_view input) {
  static const auto all_targets = [] {
    std::vector<tg_target> all;
    for (const char* dev : kernel_devices) all.push_back(runtime::compiler_for(dev).target);
    return all;
  }();
  const std::optional<ir::Kernel> kernel = decoded(input);
  if (!kernel) return;
  ir::verify(*kernel, all_targets[static_cast<std::uint8_t>(input[0]) % all_targets.size()]);
  for (std::uint32_t position = 0; position < kernel->insts.size(); ++position) {
    for (const std::uint32_t operand : kernel->insts[position].args)
      expect(operand < position || operand == TG_NO_VALUE, "operands come before their uses");
  }
  ir::to_text(*kernel);
}

Texts kernel_seeds() {
  const std::string path = scratch() + "/a.tgp";
  const auto function = [](const Tensors& in) {
    return Tensors{in[0].matmul(in[0]), in[1].sum(), in[1].amax(1), (in[1].t() * 3).contiguous(),
                   (in[1] > 0).to(kInt8)};
  };
  Texts seeds;
  for (std::size_t device = 0; device < kernel_devices.size(); ++device) {
    save_program(function, {zeros({32, 32}, device == 1 ? kFloat16 : kFloat32), zeros({8, 12})},
                 path, {kernel_devices.at(device)});
    const io::ProgramFile program = io::read_program(path);
    for (const lower::Step& step : program.plan.steps)
      seeds.push_back(encoded(static_cast<char>(device), step.kernel));
  }
  return seeds;
}

/// Changes one field of an instruction, or of a copy of it at the end.
std::string mutate_kernel(std::string_view input, Random& random) {
  std::optional<ir::Kernel> kernel = decoded(input);
  if (!kernel || kernel->insts.empty()) return {};
  std::vector<tg_inst>& insts = kernel->insts;
  if (random() % 8 == 0) insts.resize(1 + random() % insts.size());
  const bool appends = random() % 4 == 0;
  if (appends) insts.push_back(tg_inst(any_of(insts, random)));
  tg_inst& inst = appends ? insts.back() : any_of(insts, random);
  switch (random() % 6) {
    case 0: inst.op = random() % (TG_OP_CONTRACT + 2); break;
    case 1: inst.dtype = random() % (sdk::dtype_count + 1) - 1; break;
    case 2: inst.lanes = 1 << random() % 8; break;
    case 3: inst.imm = (std::uint64_t{1} << random() % 64) - random() % 2; break;
    case 4: inst.imm = random() % 8; break;
    default: any_of(inst.args, random) = random() % (insts.size() + 1) - 1;
  }
  return encoded(input[0], *kernel);
}

const Listed program_target{{"program", run_program, program_seeds,
                             R"("input" "allocated" "status" "float64" "bool" [0,0] null)", 8192,
                             mutate_program}};
const Listed kernel_target{{"kernel", run_kernel, kernel_seeds, "", 32768, mutate_kernel}};

}  // namespace
}  // namespace tg::fuzz
