#include "types.hpp"

#include <algorithm>
#include <array>
#include <map>

#include "errors.hpp"

namespace tg::onnx {
namespace {

/// In the order of DType.
constexpr std::array type_numbers{9, 2, 3, 4, 5, 12, 6, 13, 7, 10, 16, 1, 11, 14, 15};

}  // namespace

std::optional<ElementType> element_type(std::int64_t number) {
  switch (number) {
    case 21: return ElementType{kUInt8, 4};
    case 22: return ElementType{kInt8, 4};
    case 25: return ElementType{kUInt8, 2};
    case 26: return ElementType{kInt8, 2};
  }
  const auto found = std::ranges::find(type_numbers, number);
  if (found == type_numbers.end()) return {};
  return ElementType{static_cast<DType>(found - type_numbers.begin())};
}

DType dtype_numbered(std::int64_t number) {
  const std::optional<ElementType> type = element_type(number);
  if (!type || type->narrow_bits != 0) throw Unsupported({missing_type(number)});
  return type->dtype;
}

int number_of(DType dtype) { return type_numbers[static_cast<std::size_t>(dtype)]; }

std::string missing_type(std::int64_t number) {
  const std::map<std::int64_t, std::string> names{{8, "string"},
                                                  {17, "float8e4m3fn"},
                                                  {18, "float8e4m3fnuz"},
                                                  {19, "float8e5m2"},
                                                  {20, "float8e5m2fnuz"},
                                                  {21, "uint4"},
                                                  {22, "int4"},
                                                  {23, "float4e2m1"},
                                                  {24, "float8e8m0"},
                                                  {25, "uint2"},
                                                  {26, "int2"}};
  const auto name = names.find(number);
  return "the type " + (name != names.end() ? name->second : fmt::format("numbered {}", number));
}

Unsupported::Unsupported(std::vector<std::string> missing)
    : Error("tg lacks what this needs: " + listed(missing, std::identity())),
      missing_(std::make_shared<const std::vector<std::string>>(std::move(missing))) {}

std::string ValueInfo::type_text() const {
  const auto text = [](const Dimension& dimension) {
    if (dimension.size) return std::to_string(*dimension.size);
    return dimension.name.empty() ? "?" : dimension.name;
  };
  return fmt::format("{}[{}]", dtype ? to_string(*dtype) : "?",
                     shape ? listed(*shape, text) : "...");
}

}  // namespace tg::onnx
