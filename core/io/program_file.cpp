#include "io/program_file.hpp"

#include <cstring>
#include <map>
#include <utility>

#include "io/elements.hpp"
#include "io/file.hpp"
#include "io/json.hpp"
#include "tg/sdk/blob.hpp"

namespace tg {
namespace io {
namespace {

using nlohmann::json;

constexpr std::string_view program_magic = "\x89tgprog\n";
constexpr std::uint64_t program_version = 1;
/// Of each piece of data in the file, so that a device can use mapped weights in place.
constexpr std::uint64_t piece_alignment = 256;
constexpr std::uint64_t longest_program_header = 64 << 20;

struct Preamble {
  std::array<char, 8> magic;
  std::uint64_t version;
  /// Of all that follows it.
  runtime::Digest checksum;
  std::uint64_t header_bytes;
};
constexpr std::size_t first_summed = offsetof(Preamble, header_bytes);

constexpr std::array slot_kinds{"input", "allocated", "status"};

std::uint64_t aligned_for_a_piece(std::uint64_t offset) {
  return (offset + piece_alignment - 1) / piece_alignment * piece_alignment;
}

/// The data after the header. Equal pieces are stored once.
class Pieces {
 public:
  json add(std::string_view piece) {
    const auto [place, is_new] =
        offsets_.try_emplace(runtime::digest(piece), aligned_for_a_piece(bytes_.size()));
    if (is_new) bytes_.append(place->second - bytes_.size(), '\0').append(piece);
    return {place->second, piece.size()};
  }
  const std::string& bytes() const { return bytes_; }

 private:
  std::map<runtime::Digest, std::uint64_t> offsets_;
  std::string bytes_;
};

json ports_to_json(const std::vector<Program::Port>& ports) {
  json list = json::array();
  for (const auto& [name, dtype, sizes] : ports)
    list.push_back({{"name", name}, {"dtype", to_string(dtype)}, {"sizes", sizes}});
  return list;
}

json header_of(const ProgramFile& program, Pieces& pieces) {
  json header{{"plugin", program.plugin},
              {"plugin_version", program.plugin_version},
              {"target", pieces.add(runtime::bytes_of(&program.target))},
              {"inputs", ports_to_json(program.inputs)},
              {"outputs", ports_to_json(program.outputs)},
              {"parameters", program.parameters}};
  for (const char* list : {"slots", "steps", "results", "weights"}) header[list] = json::array();
  for (const lower::Slot& slot : program.plan.slots) {
    header["slots"].push_back({{"kind", slot_kinds.at(static_cast<std::size_t>(slot.kind))},
                               {"value", slot.node},
                               {"bytes", slot.bytes}});
  }
  auto blob = program.blobs.begin();
  for (const lower::Step& step : program.plan.steps) {
    std::string kernel;
    sdk::append_kernel(kernel, step.kernel.view());
    header["steps"].push_back({{"kernel", pieces.add(kernel)},
                               {"form", step.kernel.form},
                               {"blob", pieces.add(*blob++)},
                               {"slots", step.slots},
                               {"parameters", step.parameters},
                               {"grid", step.grid},
                               {"workspace", step.workspace_bytes}});
  }
  for (const lower::Result& result : program.plan.results)
    header["results"].push_back({{"value", result.node}, {"slot", result.slot}});
  for (const std::string_view weight : program.weights)
    header["weights"].push_back(pieces.add(weight));
  return header;
}

/// A whole number from `first` to below `end`.
std::int64_t number_within(const json& number, std::int64_t first, std::int64_t end) {
  if (!number.is_number_integer() || number.get<std::int64_t>() < first ||
      number.get<std::int64_t>() >= end)
    refuse("its header has {:.40} where a number from {} to {} belongs", number.dump(), first,
           end - 1);
  return number.get<std::int64_t>();
}

std::vector<int> positions_within(const json& list, std::size_t count, std::size_t end) {
  if (list.size() != count) refuse("a step has other arguments than its kernel");
  std::vector<int> positions;
  for (const json& number : list)
    positions.push_back(static_cast<int>(number_within(number, 0, static_cast<std::int64_t>(end))));
  return positions;
}

std::vector<Program::Port> ports_from_json(const json& list) {
  std::vector<Program::Port> ports;
  for (const json& item : list) {
    Program::Port& port = ports.emplace_back(Program::Port{item.at("name")});
    while (to_string(port.dtype) != item.at("dtype").get<std::string>()) {
      if (port.dtype == DType::Float64) refuse("'{:.80}' has an unknown dtype", port.name);
      port.dtype = static_cast<DType>(static_cast<int>(port.dtype) + 1);
    }
    for (const json& size : item.at("sizes"))
      port.sizes.push_back(number_within(size, 0, INT64_MAX));
    stored_bytes(port.sizes, port.dtype, "an input or output");
  }
  return ports;
}

ProgramFile from_header(const json& header, std::string_view data) {
  const auto piece = [&](const json& place) {
    const std::int64_t offset = number_within(place.at(0), 0, std::ssize(data) + 1);
    return data.substr(offset, number_within(place.at(1), 0, std::ssize(data) - offset + 1));
  };
  ProgramFile program{.plugin = header.at("plugin"),
                      .plugin_version = header.at("plugin_version"),
                      .inputs = ports_from_json(header.at("inputs")),
                      .outputs = ports_from_json(header.at("outputs"))};
  for (const json& bits : header.at("parameters")) {
    if (!bits.is_number_unsigned()) refuse("a parameter is no word of 64 bits");
    program.parameters.push_back(bits);
  }
  tg_target& target = program.target;
  piece(header.at("target")).copy(reinterpret_cast<char*>(&target), sizeof target);
  target.size = sizeof target;
  target.renderer[sizeof target.renderer - 1] = target.arch[sizeof target.arch - 1] = '\0';
  if (target.fragment_count > std::size(target.fragments)) refuse("its Target is malformed");
  for (const json& place : header.at("weights")) program.weights.push_back(piece(place));

  lower::Plan& plan = program.plan;
  const std::int64_t given = std::ssize(program.inputs) + std::ssize(program.weights);
  for (const json& item : header.at("slots")) {
    const auto* const kind = std::ranges::find(slot_kinds, item.at("kind").get<std::string>());
    if (kind == slot_kinds.end()) refuse("a slot is of an unknown kind");
    const bool is_input = kind == slot_kinds.begin();
    plan.slots.push_back(
        {static_cast<lower::Slot::Kind>(kind - slot_kinds.begin()),
         is_input ? static_cast<int>(number_within(item.at("value"), 0, given)) : -1,
         number_within(item.at("bytes"), 0, std::int64_t{1} << 59)});
  }
  for (const json& item : header.at("steps")) {
    lower::Step& step = plan.steps.emplace_back();
    std::string_view kernel = piece(item.at("kernel"));
    step.kernel = sdk::take_kernel(kernel);
    step.kernel.form = number_within(item.at("form"), 0, TG_KERNEL_STRUCTURED + 1);
    step.slots =
        positions_within(item.at("slots"), step.kernel.binding_access.size(), plan.slots.size());
    step.parameters = positions_within(item.at("parameters"), step.kernel.scalar_count,
                                       program.parameters.size());
    for (int axis = 0; axis < 3; ++axis)
      step.grid[axis] = number_within(item.at("grid").at(axis), 1, std::int64_t{1} << 32);
    step.workspace_bytes = number_within(item.at("workspace"), 0, std::int64_t{1} << 59);
    program.blobs.push_back(piece(item.at("blob")));
  }
  for (const json& item : header.at("results")) {
    const auto value = number_within(item.at("value"), given, given + std::ssize(program.outputs));
    const auto slot = number_within(item.at("slot"), 0, std::ssize(plan.slots));
    const Program::Port& port = program.outputs[value - given];
    if (plan.slots[slot].kind != lower::Slot::Kind::Allocated ||
        std::cmp_less(plan.slots[slot].bytes, stored_bytes(port.sizes, port.dtype, "an output")))
      refuse("the output '{:.80}' does not fit its slot", port.name);
    plan.results.push_back({static_cast<int>(value), static_cast<int>(slot)});
  }
  return program;
}

ProgramFile parse_program(std::string_view bytes) try {
  const auto preamble = sdk::read_at<Preamble>(bytes, 0);
  if (preamble.version > program_version) {
    refuse("it has version {} of the format, and this tg reads up to {}; use a newer tg",
           preamble.version, program_version);
  }
  if (preamble.version == 0 || preamble.checksum != runtime::digest(bytes.substr(first_summed)))
    refuse("its checksum is wrong, so it is damaged or cut off");
  if (preamble.header_bytes > longest_program_header)
    refuse("its header is longer than {} bytes", longest_program_header);
  const std::uint64_t data = aligned_for_a_piece(sizeof preamble + preamble.header_bytes);
  if (data > bytes.size()) refuse("it is cut off");
  ProgramFile program = from_header(
      parse_json_object(bytes.substr(sizeof preamble, preamble.header_bytes), "its header"),
      bytes.substr(data));
  program.checksum = preamble.checksum;
  return program;
} catch (const json::exception& error) {
  refuse("its header is malformed: {:.200}", error.what());
} catch (const sdk::Failure&) {
  refuse("it is cut off");
}

}  // namespace

void write_program(const ProgramFile& program, const std::string& path) try {
  Pieces pieces;
  std::string start = header_of(program, pieces).dump();
  Preamble preamble{.version = program_version, .header_bytes = start.size()};
  program_magic.copy(preamble.magic.data(), preamble.magic.size());
  start.insert(0, runtime::bytes_of(&preamble));
  start.resize(aligned_for_a_piece(start.size()));
  preamble.checksum =
      runtime::digest_joined(std::string_view(start).substr(first_summed), pieces.bytes());
  std::memcpy(start.data(), &preamble, sizeof preamble);
  AtomicFile file(path);
  file.write(std::as_bytes(std::span(start)));
  file.write(std::as_bytes(std::span(pieces.bytes())));
  file.commit();
} catch (const json::type_error&) {
  fail("cannot write '{}': the name of an input or output is not UTF-8", path);
}

ProgramFile read_program(const std::string& path) {
  return reading(path, "a saved program", [&] {
    const InputFile file(path);
    if (!file.start().starts_with(program_magic)) refuse("{}", guess_kind(file.start()));
    std::shared_ptr<void> owner = file.map();
    if (owner == nullptr) {
      const auto copy = std::make_shared<std::string>(file.text(0, file.size()));
      owner = {copy, copy->data()};
    }
    ProgramFile program = parse_program({static_cast<const char*>(owner.get()), file.size()});
    program.owner = std::move(owner);
    return program;
  });
}

}  // namespace io

bool is_program(const std::string& path) {
  return io::InputFile(path).start().starts_with(io::program_magic);
}

}  // namespace tg
