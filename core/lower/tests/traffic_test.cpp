// What GPU schedules ask of memory, as counted by REF posing as an H100.
#include "catch.hpp"
#include "counts.h"
#include "rig.hpp"
#include "tg/tg.hpp"

namespace {

/// Only a few groups of each kernel run, so the values that come out mean nothing.
constexpr const char* sampled_h100 = "REF::h100,count,sample=2";

tg::Tensor unset(const std::vector<std::int64_t>& shape, tg::DType dtype = tg::kFloat32,
                 const char* device = sampled_h100) {
  std::size_t bytes = tg::element_size(dtype);
  for (const std::int64_t size : shape) bytes *= size;
  return tg::from_bytes(std::vector<std::byte>(bytes), shape,
                        tg::TensorOptions(dtype).device(device))
      .realize();
}

tg_ref_counts counts_of(const tg::Tensor& result) {
  const auto* api = static_cast<const tg_ref_counts_api*>(
      tg::conformance::plugin_named("REF").device.extension(TG_REF_COUNTS_EXTENSION));
  tg_ref_counts counts{};
  api->take(&counts);
  result.realize();
  tg::synchronize();
  api->take(&counts);
  return counts;
}

/// Every sector is used whole, and each of a subgroup's 32 threads moves 16 bytes.
void check_whole_vectors(const tg_ref_flow& flow) {
  CHECK(flow.bytes > 0);
  CHECK(flow.bytes == 32 * flow.transactions);
  CHECK(flow.bytes == 32 * 16 * flow.requests);
}

/// The naive kernel reads two floats for each of the 1024^3 terms.
void check_large_product(const char* device, bool is_sampled) {
  const tg::Tensor a = unset({1024, 1024}, tg::kFloat32, device);
  const tg::Tensor b = unset({1024, 1024}, tg::kFloat32, device);
  for (const tg::Tensor& product : {a.matmul(b), a.matmul(b.t()), a.t().matmul(b)}) {
    const tg_ref_counts counts = counts_of(product);
    // The blocks divide the matrices evenly, so a sample of the groups speaks for them all.
    CHECK(32 * counts.projected_read_transactions <= (std::uint64_t{8} << 30) / 32);
    CHECK((counts.groups_run < counts.groups) == is_sampled);
    check_whole_vectors(counts.global_reads);
    check_whole_vectors(counts.global_writes);
    CHECK(counts.shared_requests > 0);
    CHECK(counts.worst_conflict <= 2);
    CHECK(counts.fragment_products == 0);
    if (!is_sampled) break;
  }
}

}  // namespace

TEST_CASE("a large product reads little, in whole vectors, with few bank conflicts") {
  check_large_product(sampled_h100, true);
}

TEST_CASE("so does all of it", "[.slow]") { check_large_product("REF::h100,count", false); }

TEST_CASE("maps, reductions and rows move 16 bytes in each thread") {
  for (const tg::DType dtype : {tg::kFloat32, tg::kFloat16}) {
    INFO(tg::to_string(dtype));
    const tg::Tensor x = unset({1024, 2048}, dtype);
    const tg_ref_counts map = counts_of(x * x + unset({2048}, dtype));
    check_whole_vectors(map.global_reads);
    check_whole_vectors(map.global_writes);
    check_whole_vectors(counts_of(x.sum(1)).global_reads);
    check_whole_vectors(counts_of(x.sum(0)).global_reads);
  }
  const tg_ref_counts rows = counts_of(unset({1024, 2048}).softmax(1));
  check_whole_vectors(rows.global_reads);
  check_whole_vectors(rows.global_writes);
}

TEST_CASE("rows that are not aligned are read by single elements, side by side") {
  const tg_ref_flow reads = counts_of(unset({4096, 1025}).sum(1)).global_reads;
  CHECK(reads.bytes <= 32 * 4 * reads.requests);
  // 128 bytes touch five sectors at most.
  CHECK(reads.transactions <= 5 * reads.requests);
}

TEST_CASE("a product whose rows are not aligned stores them side by side") {
  const tg_ref_flow writes = counts_of(unset({1000, 77}).matmul(unset({77, 1023}))).global_writes;
  // A run of 64 bytes touches three sectors at most.
  CHECK(64 * writes.transactions <= 3 * writes.bytes);
}

TEST_CASE("a convolution of channels-last images reads whole sectors of its weights") {
  const tg::Tensor images = unset({8, 34, 34, 32}).permute({0, 3, 1, 2});
  const tg::Tensor result = tg::conv2d(images, unset({64, 32, 3, 3}));
  const tg_ref_flow reads = counts_of(result).global_reads;
  // The weights' own order would give one float for each sector, which only their copy pays.
  CHECK(10 * reads.bytes >= 9 * (32 * reads.transactions));
}

TEST_CASE("a transposition is coalesced on both sides, with no bank conflict") {
  const tg_ref_counts counts = counts_of(unset({512, 512}).t().contiguous());
  CHECK(counts.global_reads.bytes == 32 * counts.global_reads.transactions);
  CHECK(counts.global_writes.bytes == 32 * counts.global_writes.transactions);
  CHECK(counts.worst_conflict == 1);
}

TEST_CASE("half types multiply in fragments, with few bank conflicts") {
  for (const tg::DType dtype : {tg::kFloat16, tg::kBFloat16}) {
    const tg::Tensor a = unset({512, 256}, dtype);
    const tg::Tensor heads = unset({1, 12, 256, 64}, dtype);
    int number = 0;
    for (const tg::Tensor& result :
         {a.matmul(unset({256, 512}, dtype)), tg::linear(a, a, {}),
          tg::conv2d(unset({2, 16, 32, 32}, dtype), unset({32, 16, 3, 3}, dtype), {}, 1, 1),
          tg::scaled_dot_product_attention(heads, heads, heads)}) {
      INFO(tg::to_string(dtype) << ", result " << number++);
      const tg_ref_counts counts = counts_of(result);
      CHECK(counts.fragment_products > 0);
      CHECK(counts.worst_conflict <= 2);
    }
  }
}

TEST_CASE("attention writes nothing but its result") {
  const tg::Tensor x = unset({2, 128, 32}, tg::kFloat32, "REF::h100,count");
  const tg_ref_counts counts = counts_of(tg::scaled_dot_product_attention(x, x, x, {}, 0, true));
  CHECK(counts.global_writes.bytes == 4 * 2 * 128 * 32);
  CHECK(counts.global_reads.bytes == 32 * counts.global_reads.transactions);
  CHECK(counts.fragment_products == 0);
}
