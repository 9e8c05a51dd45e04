// idx, .npy and safetensors.
#include <zlib.h>

#include "target.hpp"
#include "tg/creation.hpp"
#include "tg/mnist.hpp"
#include "tg/npy.hpp"
#include "tg/safetensors.hpp"
#include "tg/sdk/blob.hpp"

namespace tg::fuzz {
namespace {

using namespace std::string_literals;

/// Stands between two parts of an input.
constexpr std::string_view next_part = "\n--\n";

void read_back(const Tensor& tensor) {
  expect(std::ssize(tensor.to_bytes()) == tensor.numel() * tensor.element_size(),
         "a tensor that was loaded has its elements");
}

std::string gzipped(const std::string& bytes) {
  const std::string path = scratch() + "/gzipped";
  gzFile file = gzopen(path.c_str(), "wb");
  gzwrite(file, bytes.data(), static_cast<unsigned>(bytes.size()));
  gzclose(file);
  return contents(path);
}

/// The images and the labels, and perhaps others to test with.
void run_idx(std::string_view input) {
  const std::string_view whole = input;
  for (const std::string split : {"train", "t10k"}) {
    if (input.empty()) input = whole;
    put(split + "-images-idx3-ubyte", take_part(input, next_part));
    put(split + "-labels-idx1-ubyte", take_part(input, next_part));
  }
  const data::Mnist data = data::load_mnist(scratch());
  expect(data.train_images.size(0) == data.train_labels.size(0), "each image has a label");
  read_back(data.train_images);
  read_back(data.test_labels);
}

Texts idx_seeds() {
  const std::string images = "\0\0\x08\3\0\0\0\2\0\0\0\1\0\0\0\3abcdef"s;
  const std::string labels = "\0\0\x08\1\0\0\0\2\7\1"s, gap(next_part);
  const std::string plain = images + gap + labels;
  return {plain, plain + gap + gzipped(images) + gap + gzipped(labels),
          "\0\0\x08\3\0\0\0\0\0\0\0\1\0\0\0\3"s + gap + "\0\0\x08\1\0\0\0\0"s};
}

/// The header and the elements, whose first bytes are then made to suit; or else a whole file.
void run_npy(std::string_view input) {
  std::string file;
  if (input.starts_with('{')) {
    const std::string_view header = take_part(input, next_part);
    sdk::append_bytes(file = "\x93NUMPY\2\0"s, static_cast<std::uint32_t>(header.size()));
    file += header;
  }
  read_back(load_npy(put("a.npy", file.append(input))));
}

Texts npy_seeds() {
  Texts seeds{"{'descr': '>c8', 'fortran_order': True, 'shape': (1L, 2), }\n--\n0123456789abcdef",
              "{'descr': '|b1', 'fortran_order': True, 'shape': (3, 0, 2), }"};
  for (const Tensor& tensor : {ones({2, 3}), zeros({}, kInt16)}) {
    save_npy(tensor, scratch() + "/a.npy");
    seeds.push_back(contents(scratch() + "/a.npy"));
  }
  return seeds;
}

/// As for .npy, and then perhaps an index, which may name that file "a".
void run_safetensors(std::string_view input) {
  std::string file;
  if (input.starts_with('{')) {
    const std::string_view header = take_part(input, next_part);
    sdk::append_bytes(file, std::uint64_t{header.size()});
    file += header;
  }
  std::string path = put("a", file.append(take_part(input, next_part)));
  if (!input.empty()) path = put("index.json", input);
  load_safetensors_metadata(path);
  for (const auto& [name, tensor] : load_safetensors(path)) read_back(tensor);
  const SafetensorsReader reader(path);
  for (const std::string& name : reader.names()) {
    for (const Loading loading : {Loading::Map, Loading::Copy})
      read_back(reader.load(name, {}, loading));
  }
}

Texts safetensors_seeds() {
  save_safetensors({{"w", ones({2, 1})}, {"b", ones({3}, kBool)}, {"e", zeros({0, 2}, kInt64)}},
                   scratch() + "/a", {{"k", "v"}});
  const std::string misaligned = R"({"a":{"dtype":"U8","shape":[],"data_offsets":[0,1]},)"
                                 R"("b":{"dtype":"C64","shape":[1,1],"data_offsets":[1,9]},)"
                                 R"("c":{"dtype":"F16","shape":[0,7],"data_offsets":[9,9]}})"
                                 "\n--\n012345678";
  return {contents(scratch() + "/a"), misaligned,
          misaligned + "\n--\n" + R"({"weight_map":{"a":"a","b":"./a","c":"a"}})"};
}

const Listed idx_target{{"idx", run_idx, idx_seeds, "\x1F\x8B\x08 \x7F\xFF\xFF\xFF", 512}};
const Listed npy_target{
    {"npy", run_npy, npy_seeds,
     "'descr' 'fortran_order' 'shape' True False <f2 >f8 <c16 >i4 =u8 |O 0, 1, 4294967296, "
     "576460752303423488, 9223372036854775807, 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,",
     512}};
const Listed safetensors_target{
    {"safetensors", run_safetensors, safetensors_seeds,
     R"("__metadata__":{} "dtype": "shape":[ "data_offsets":[ BOOL BF16 F64 I16 U32 null -1 1e400 )"
     R"(0, 4294967296, 576460752303423488, 9223372036854775807 18446744073709551615 [[[[[[[[ )"
     R"(\u0000 \ud800 ../ C: 1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,1,)",
     1024}};

}  // namespace
}  // namespace tg::fuzz
