#include "tg/detail/whole_file.hpp"

#include "io/file.hpp"

namespace tg::detail {

FileContents read_whole_file(const std::string& path) {
  const io::InputFile file(path);
  if (const std::shared_ptr<void> mapping = file.map()) {
    return {{static_cast<const std::byte*>(mapping.get()), file.size()}, mapping};
  }
  const auto copy = std::make_shared<std::vector<std::byte>>(file.size());
  file.read(0, *copy);
  return {*copy, copy};
}

void write_whole_file(const std::string& path,
                      const std::vector<std::span<const std::byte>>& parts) {
  write_whole_file(path, [&](const PartWriter& write) {
    for (const std::span<const std::byte> part : parts) write(part);
  });
}

void write_whole_file(const std::string& path, const std::function<void(const PartWriter&)>& fill) {
  io::AtomicFile file(path);
  fill([&](std::span<const std::byte> part) { file.write(part); });
  file.commit();
}

}  // namespace tg::detail
