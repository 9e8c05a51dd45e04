#include "tg/sdk/blob.hpp"

namespace tg::sdk {
namespace {

template <typename Plain>
void append_list(std::string& blob, const Plain* items, std::uint32_t count) {
  append_bytes(blob, count);
  for (const Plain& item : std::span(items, count)) append_bytes(blob, item);
}

template <typename List>
void take_list(std::string_view& blob, List& list) {
  for (auto count = take<std::uint32_t>(blob); count > 0; --count) {
    list.push_back(take<typename List::value_type>(blob));
  }
}

}  // namespace

void append_kernel(std::string& blob, const tg_kernel& kernel) {
  append_list(blob, kernel.name, static_cast<std::uint32_t>(std::strlen(kernel.name)));
  append_list(blob, kernel.insts, kernel.inst_count);
  append_list(blob, kernel.table, kernel.table_count);
  append_list(blob, kernel.binding_access, kernel.binding_count);
  append_bytes(blob, kernel.scalar_count);
  append_bytes(blob, kernel.group_size);
}

Kernel take_kernel(std::string_view& blob) {
  Kernel kernel;
  take_list(blob, kernel.name);
  take_list(blob, kernel.insts);
  take_list(blob, kernel.table);
  take_list(blob, kernel.binding_access);
  kernel.scalar_count = take<std::uint32_t>(blob);
  kernel.group_size = take<decltype(kernel.group_size)>(blob);
  return kernel;
}

}  // namespace tg::sdk
