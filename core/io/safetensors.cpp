#include "tg/safetensors.hpp"

#include <algorithm>
#include <new>

#include "graph/check.hpp"
#include "io/safetensors_header.hpp"
#include "tg/creation.hpp"

namespace tg {
namespace {

/// Wider dtypes go first, so that every tensor is aligned.
std::vector<io::StoredTensor> lay_out(const std::map<std::string, Tensor>& tensors) {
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

}  // namespace

void save_safetensors(const std::map<std::string, Tensor>& tensors, const std::string& path,
                      const std::map<std::string, std::string>& metadata) {
  const io::SafetensorsHeader header{lay_out(tensors), metadata};
  const std::string start = io::encode_header(header);
  io::AtomicFile file(path);
  file.write(std::as_bytes(std::span(start)));
  for (const io::StoredTensor& entry : header.tensors)
    file.write(tensors.at(entry.name).to_bytes());
  file.commit();
}

std::map<std::string, Tensor> load_safetensors(const std::string& path,
                                               std::optional<Device> device) {
  const io::InputFile file(path);
  const io::SafetensorsHeader header = io::read_header(file);
  const TensorOptions options = device ? TensorOptions(*device) : TensorOptions();
  std::map<std::string, Tensor> tensors;
  std::vector<std::byte> bytes;
  for (const io::StoredTensor& entry : header.tensors) {
    try {
      bytes.resize(entry.end - entry.begin);
    } catch (const std::bad_alloc&) {
      throw OutOfMemory(
          fmt::format("cannot read '{}': the host has no room for the {} bytes of '{}'", path,
                      entry.end - entry.begin, entry.name));
    }
    file.read(header.data_offset + entry.begin, bytes);
    tensors[entry.name] = from_bytes(bytes, entry.shape, options.dtype(entry.dtype));
  }
  return tensors;
}

std::map<std::string, std::string> load_safetensors_metadata(const std::string& path) {
  return io::read_header(io::InputFile(path)).metadata;
}

}  // namespace tg
