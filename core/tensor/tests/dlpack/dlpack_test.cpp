#include "tg/dlpack.hpp"

#include "../support.hpp"

namespace tg::test {
namespace {

using Catch::Matchers::StartsWith;

TEST_CASE("DLPack describes a view as its specification says, and shares it both ways") {
  const OnDevice device("CPU");
  Tensor x = arange(6, kInt16).view({2, 3});
  DLManagedTensorVersioned* managed = to_dlpack(x.t().slice(0, 1));
  const DLTensor& seen = managed->dl_tensor;
  CHECK((managed->version.major == 1 && seen.device.device_type == kDLCPU && seen.ndim == 2));
  CHECK((seen.dtype.code == kDLInt && seen.dtype.bits == 16 && seen.dtype.lanes == 1));
  CHECK(Sizes{seen.shape[0], seen.shape[1], seen.strides[0], seen.strides[1]} == Sizes{2, 2, 1, 3});
  CHECK(static_cast<std::int16_t*>(seen.data)[seen.byte_offset / 2 + 3] == 4);
  const Tensor y = from_dlpack(managed);
  y[0] = -1;
  check_values(x, {0, -1, 2, 3, -1, 5});
  x = Tensor();
  check_values(y, {-1, -1, 2, 5});
  for (int number = 0; number <= static_cast<int>(kComplex128); ++number) {
    const Tensor original = tensor({0, 1}, static_cast<DType>(number));
    const Tensor back = from_dlpack(to_dlpack(original));
    CHECK((back.dtype() == original.dtype() && back.equal(original)));
  }
}

TEST_CASE("DLPack: read-only memory is copied, and what is refused is still released") {
  const OnDevice device("CPU");
  float number = 3;
  int deleted = 0;
  DLManagedTensorVersioned managed{
      {1, 0},
      &deleted,
      [](DLManagedTensorVersioned* self) { ++*static_cast<int*>(self->manager_ctx); },
      DLPACK_FLAG_BITMASK_READ_ONLY,
      {&number, {kDLCPU, 0}, 0, {kDLFloat, 32, 1}}};
  check_values(from_dlpack(&managed).add_(1), {4});
  CHECK((number == 3 && deleted == 1));
  managed.dl_tensor.dtype.lanes = 4;
  CHECK_THROWS_WITH(from_dlpack(&managed), StartsWith("from_dlpack: tg has no dtype"));
  managed.version.major = 2;
  CHECK_THROWS_WITH(from_dlpack(&managed), StartsWith("from_dlpack: the major version is 2"));
  CHECK(deleted == 3);
}

}  // namespace
}  // namespace tg::test
