// Holds a plugin's own declarations of a vendor's calls against the vendor's header.
#pragma once

#include <type_traits>

namespace stand_in {

/// A test makes it true for each struct that the plugin declares, and for its one type of handle.
template <typename Ours, typename Theirs>
constexpr bool stands_for = false;

/// Whether the two are passed alike. Our enumerations are int.
template <typename Ours, typename Theirs>
constexpr bool is_alike() {
  if constexpr (std::is_pointer_v<Ours> && std::is_pointer_v<Theirs>) {
    using Our = std::remove_pointer_t<Ours>;
    using Their = std::remove_pointer_t<Theirs>;
    return std::is_const_v<Our> == std::is_const_v<Their> &&
           is_alike<std::remove_const_t<Our>, std::remove_const_t<Their>>();
  } else if constexpr (std::is_enum_v<Theirs>) {
    return std::is_same_v<Ours, int> && sizeof(Theirs) == sizeof(int);
  } else if constexpr (std::is_integral_v<Ours> && std::is_integral_v<Theirs>) {
    return sizeof(Ours) == sizeof(Theirs) && std::is_signed_v<Ours> == std::is_signed_v<Theirs>;
  } else if constexpr (std::is_function_v<Ours> && std::is_function_v<Theirs>) {
    return []<typename Our, typename... Mine, typename Their, typename... Others>(
               Our (*)(Mine...), Their (*)(Others...)) {
      return is_alike<Our, Their>() && (is_alike<Mine, Others>() && ...);
    }(static_cast<Ours*>(nullptr), static_cast<Theirs*>(nullptr));
  } else {
    return std::is_same_v<Ours, Theirs> || stands_for<Ours, Theirs>;
  }
}

}  // namespace stand_in
