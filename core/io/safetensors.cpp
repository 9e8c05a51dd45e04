#include "tg/safetensors.hpp"

#include <algorithm>

#include "io/elements.hpp"
#include "io/safetensors_header.hpp"
#include "io/shards.hpp"
#include "tg/creation.hpp"
#include "tg/foreign.hpp"

namespace tg {
namespace {

using NamedTensors = std::map<std::string, Tensor>;

/// Wider dtypes go first, so that every tensor is aligned.
std::vector<io::StoredTensor> lay_out(const NamedTensors& tensors) {
  std::vector<io::StoredTensor> stored;
  for (const auto& [name, tensor] : tensors) {
    if (!tensor.defined()) fail("save_safetensors: the tensor '{}' is undefined", name);
    stored.push_back({name, tensor.dtype(), tensor.sizes()});
  }
  std::ranges::stable_sort(stored, {},
                           [](const auto& entry) { return -element_size(entry.dtype); });
  std::uint64_t offset = 0;
  for (io::StoredTensor& entry : stored) {
    entry.begin = offset;
    offset += tensors.at(entry.name).numel() * element_size(entry.dtype);
    entry.end = offset;
  }
  return stored;
}

void load_tensors(const io::InputFile& file, const io::SafetensorsHeader& header,
                  const std::optional<Device>& device, Loading loading, NamedTensors& tensors) {
  // No more than these tensors, or the system would map their neighbours' pages along with theirs.
  std::uint64_t first = file.size();
  std::uint64_t last = 0;
  for (const io::StoredTensor& entry : header.tensors) {
    first = std::min(first, header.data_offset + entry.begin);
    last = std::max(last, header.data_offset + entry.end);
  }
  const std::shared_ptr<void> mapping =
      loading == Loading::Map && first < last ? file.map(first, last - first) : nullptr;
  std::vector<std::byte> bytes;
  for (const io::StoredTensor& entry : header.tensors) {
    const TensorOptions options = io::options_on(device, entry.dtype);
    const std::uint64_t offset = header.data_offset + entry.begin;
    // A file's true may be any byte but zero, and a kernel's is 1.
    if (mapping && entry.dtype != kBool) {
      // A copy from the mapping would hold the tensor twice in memory.
      const bool is_aligned = offset % element_size(entry.dtype) == 0 || entry.begin == entry.end;
      const std::shared_ptr<void> owner =
          is_aligned ? mapping : file.copy(offset, entry.end - entry.begin);
      tensors[entry.name] = import_memory({.handle = owner.get(),
                                           .byte_offset = is_aligned ? offset - first : 0,
                                           .immutable = true,
                                           .owner = owner},
                                          entry.shape, {}, options);
    } else {
      bytes.resize(entry.end - entry.begin);
      file.read(offset, bytes);
      tensors[entry.name] = from_bytes(bytes, entry.shape, options);
    }
  }
}

void require_listed(const io::SafetensorsHeader& header, const std::string& shard,
                    std::set<std::string> listed) {
  for (const io::StoredTensor& entry : header.tensors) {
    if (listed.erase(entry.name) == 0)
      io::refuse("'{}' holds '{}', which the index does not put there", shard, entry.name);
  }
  if (!listed.empty())
    io::refuse("'{}' lacks '{}', which the index puts there", shard, *listed.begin());
}

/// Calls `visit` with each file that the path stands for, and its header.
template <typename Visit>
void for_each_file(const std::string& path, const Visit& visit) {
  const std::string found = io::find_weights(path);
  io::reading(found, "safetensors", [&] {
    if (!io::is_shard_index(found)) {
      const auto file = std::make_shared<const io::InputFile>(found);
      visit(file, io::read_header(*file));
      return;
    }
    for (const auto& [shard, names] : io::read_shard_index(found)) {
      const auto file = std::make_shared<const io::InputFile>(shard);
      const io::SafetensorsHeader header = io::read_header(*file);
      require_listed(header, shard, names);
      visit(file, header);
    }
  });
}

}  // namespace

void save_safetensors(const NamedTensors& tensors, const std::string& path,
                      const std::map<std::string, std::string>& metadata) {
  if (io::is_shard_index(path)) {
    fail("save_safetensors: '{}' is the name of an index; use save_sharded_safetensors", path);
  }
  const io::SafetensorsHeader header{lay_out(tensors), metadata};
  const std::string start = io::encode_header(header);
  io::AtomicFile file(path);
  file.write(std::as_bytes(std::span(start)));
  for (const io::StoredTensor& entry : header.tensors)
    file.write(tensors.at(entry.name).to_bytes());
  file.commit();
}

void save_sharded_safetensors(const NamedTensors& tensors, const std::string& path,
                              std::int64_t max_shard_bytes,
                              const std::map<std::string, std::string>& metadata) {
  if (tensors.empty()) fail("save_sharded_safetensors: there are no tensors");
  if (max_shard_bytes < 1)
    fail("save_sharded_safetensors: a shard cannot have {} bytes", max_shard_bytes);
  std::vector<NamedTensors> shards;
  std::map<std::string, std::size_t> shard_of;
  std::int64_t room = 0, total = 0;
  for (const io::StoredTensor& entry : lay_out(tensors)) {
    const auto bytes = static_cast<std::int64_t>(entry.end - entry.begin);
    if (shards.empty() || bytes > room) {
      shards.emplace_back();
      room = max_shard_bytes;
    }
    shards.back()[entry.name] = tensors.at(entry.name);
    shard_of[entry.name] = shards.size() - 1;
    room -= bytes;
    total += bytes;
  }
  io::NewShards files(path, shards.size());
  for (std::size_t i = 0; i < shards.size(); ++i)
    save_safetensors(shards[i], files.path(i), metadata);
  files.commit(shard_of, total);
}

NamedTensors load_safetensors(const std::string& path, std::optional<Device> device,
                              Loading loading) {
  NamedTensors tensors;
  for_each_file(path, [&](const auto& file, const io::SafetensorsHeader& header) {
    load_tensors(*file, header, device, loading, tensors);
  });
  return tensors;
}

std::map<std::string, std::string> load_safetensors_metadata(const std::string& path) {
  std::map<std::string, std::string> metadata;
  for_each_file(path, [&](const auto& /*file*/, const io::SafetensorsHeader& header) {
    metadata.insert(header.metadata.begin(), header.metadata.end());
  });
  return metadata;
}

/// Each with its file, and a header that lists it alone.
struct SafetensorsReader::Entries {
  std::string path;
  std::map<std::string, std::pair<std::shared_ptr<const io::InputFile>, io::SafetensorsHeader>>
      by_name;
};

SafetensorsReader::SafetensorsReader(const std::string& path) {
  auto entries = std::make_shared<Entries>(Entries{path});
  for_each_file(path, [&](const auto& file, const io::SafetensorsHeader& header) {
    for (const io::StoredTensor& entry : header.tensors)
      entries->by_name[entry.name] = {file,
                                      {.tensors = {entry}, .data_offset = header.data_offset}};
  });
  entries_ = std::move(entries);
}

std::vector<std::string> SafetensorsReader::names() const {
  std::vector<std::string> names;
  for (const auto& [name, place] : entries_->by_name) names.push_back(name);
  return names;
}

bool SafetensorsReader::contains(const std::string& name) const {
  return entries_->by_name.contains(name);
}

Tensor SafetensorsReader::load(const std::string& name, std::optional<Device> device,
                               Loading loading) const {
  if (!contains(name)) fail("'{}' has no tensor named '{}'", entries_->path, name);
  const auto& place = entries_->by_name.at(name);
  NamedTensors one;
  io::reading(entries_->path, "safetensors",
              [&] { load_tensors(*place.first, place.second, device, loading, one); });
  return one.at(name);
}

}  // namespace tg
