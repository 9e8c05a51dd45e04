#pragma once

// The small types that operations take, named as in PyTorch's C++ API.

#include <concepts>
#include <cstdint>
#include <initializer_list>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <type_traits>
#include <utility>
#include <vector>

#include "tg/device.hpp"
#include "tg/dtype.hpp"
#include "tg/error.hpp"
#include "tg/sym_int.hpp"

namespace tg {

// NOLINTBEGIN(readability-identifier-naming)
inline constexpr DType kBool = DType::Bool;
inline constexpr DType kUInt8 = DType::UInt8, kByte = kUInt8;
inline constexpr DType kInt8 = DType::Int8, kChar = kInt8;
inline constexpr DType kUInt16 = DType::UInt16;
inline constexpr DType kInt16 = DType::Int16, kShort = kInt16;
inline constexpr DType kUInt32 = DType::UInt32;
inline constexpr DType kInt32 = DType::Int32, kInt = kInt32;
inline constexpr DType kUInt64 = DType::UInt64;
inline constexpr DType kInt64 = DType::Int64, kLong = kInt64;
inline constexpr DType kFloat16 = DType::Float16, kHalf = kFloat16;
inline constexpr DType kBFloat16 = DType::BFloat16;
inline constexpr DType kFloat32 = DType::Float32, kFloat = kFloat32;
inline constexpr DType kFloat64 = DType::Float64, kDouble = kFloat64;
inline constexpr DType kComplex64 = DType::Complex64, kComplexFloat = kComplex64;
inline constexpr DType kComplex128 = DType::Complex128, kComplexDouble = kComplex128;
inline constexpr const char* kCPU = "CPU";
inline constexpr const char* kCUDA = "CUDA";
// NOLINTEND(readability-identifier-naming)

template <typename T>
concept Arithmetic = std::is_arithmetic_v<T> && sizeof(T) <= 8;

/// std::complex of float or double, told by its members since <complex> is slow to compile.
template <typename T>
concept ComplexNumber = std::floating_point<typename T::value_type> && sizeof(T) <= 16 &&
                        requires(const T& number) { number.imag(); };

template <typename T>
concept Element = Arithmetic<T> || ComplexNumber<T>;

template <Element T>
constexpr DType dtype_of() {
  if (ComplexNumber<T>) return sizeof(T) == 8 ? kComplex64 : kComplex128;
  if (std::is_same_v<T, bool>) return kBool;
  if (std::is_floating_point_v<T>) return sizeof(T) == 4 ? kFloat32 : kFloat64;
  if (sizeof(T) == 1) return std::is_signed_v<T> ? kInt8 : kUInt8;
  if (sizeof(T) == 2) return std::is_signed_v<T> ? kInt16 : kUInt16;
  if (sizeof(T) == 4) return std::is_signed_v<T> ? kInt32 : kUInt32;
  return std::is_signed_v<T> ? kInt64 : kUInt64;
}

/// A number on the host: a bool, an integer (perhaps symbolic), a double or a complex double.
class Scalar {
 public:
  Scalar(SymInt value = 0) : integer_(std::move(value)) {}
  template <std::floating_point T>
  Scalar(T value) : real_(static_cast<double>(value)), type_(kFloat64) {}
  template <std::integral T>
  Scalar(T value)
      : integer_(static_cast<std::int64_t>(value)),
        type_(dtype_of<T>() == kBool || dtype_of<T>() == kUInt64 ? dtype_of<T>() : kInt64) {}
  template <ComplexNumber T>
  Scalar(const T& value) : real_(value.real()), imaginary_(value.imag()), type_(kComplex128) {}

  /// Bool, Int64, UInt64, Float64 or Complex128.
  DType type() const { return type_; }
  /// The value, if it is a bool or an integer.
  const SymInt& integer() const { return integer_; }

  double imaginary_part() const { return imaginary_; }

  template <ComplexNumber T>
  T to() const {
    using Part = typename T::value_type;
    return T(to<Part>(), static_cast<Part>(imaginary_));
  }
  /// An integer wraps. A float is truncated to an integer type, and throws if it does not fit.
  template <Arithmetic T>
  T to() const {
    if constexpr (std::is_integral_v<T> && !std::is_same_v<T, bool>) {
      constexpr auto least = static_cast<double>(std::numeric_limits<T>::min());
      constexpr double past = static_cast<double>(std::numeric_limits<T>::max()) + 1;
      if (!(real_ - least > -1 && real_ < past))
        throw Error("a float does not fit in " + std::string(to_string(dtype_of<T>())));
    }
    if (type_ >= kFloat64) return static_cast<T>(real_);
    if (type_ == kUInt64) return static_cast<T>(static_cast<std::uint64_t>(integer_.value()));
    return static_cast<T>(integer_.value());
  }

 private:
  SymInt integer_;
  double real_ = 0;
  double imaginary_ = 0;
  DType type_ = kInt64;
};

/// A list of integers, given as one integer, braces, a vector or a span. It owns a copy.
template <typename T>
class IntList : public std::vector<T> {
 public:
  IntList() = default;
  IntList(std::initializer_list<T> values) : std::vector<T>(values) {}
  template <std::convertible_to<T> One>
  IntList(const One& value) : std::vector<T>(1, static_cast<T>(value)) {}
  template <std::convertible_to<T> U>
  IntList(const std::vector<U>& values) : std::vector<T>(values.begin(), values.end()) {}
  template <std::convertible_to<T> U, std::size_t Size>
  IntList(std::span<U, Size> values) : std::vector<T>(values.begin(), values.end()) {}

  const std::vector<T>& vec() const { return *this; }
};
using IntArrayRef = IntList<std::int64_t>;
using SymIntArrayRef = IntList<SymInt>;

/// What a new tensor should be. Whatever is left unset takes the operation's default.
class TensorOptions {
 public:
  TensorOptions() = default;
  TensorOptions(DType dtype) : dtype_(dtype) {}
  TensorOptions(Device device) : device_(device) {}
  TensorOptions(const char* dev) : device_(Device(dev)) {}
  TensorOptions(const std::string& dev) : device_(Device(dev)) {}

  TensorOptions dtype(DType dtype) const { return with(&TensorOptions::dtype_, dtype); }
  TensorOptions device(Device device) const { return with(&TensorOptions::device_, device); }
  TensorOptions requires_grad(bool on) const { return with(&TensorOptions::requires_grad_, on); }

  DType dtype() const { return dtype_.value_or(kFloat32); }
  Device device() const { return device_ ? *device_ : default_device(); }
  bool requires_grad() const { return requires_grad_; }
  std::optional<DType> dtype_opt() const { return dtype_; }
  std::optional<Device> device_opt() const { return device_; }

 private:
  template <typename Member, typename Value>
  TensorOptions with(Member member, Value value) const {
    TensorOptions changed = *this;
    changed.*member = value;
    return changed;
  }

  std::optional<DType> dtype_;
  std::optional<Device> device_;
  bool requires_grad_ = false;
};

inline TensorOptions dtype(DType dtype) { return dtype; }
inline TensorOptions device(Device device) { return device; }
inline TensorOptions requires_grad(bool on = true) { return TensorOptions().requires_grad(on); }

}  // namespace tg
