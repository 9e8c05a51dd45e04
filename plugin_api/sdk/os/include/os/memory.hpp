// Memory that, unlike the heap's, goes back to the system when it is freed.
#pragma once

#include <cstddef>

namespace tg::os {

/// Null if there is no room.
void* map_pages(std::size_t bytes);
/// Likewise, on pages of that size where the system gives them unasked.
void* map_huge_pages(std::size_t bytes, std::size_t huge_page);
void unmap_pages(void* start, std::size_t bytes);

}  // namespace tg::os
