#include "tg/npy.hpp"

#include "support.hpp"
#include "tg/ops.hpp"

namespace tg {
namespace {

std::string npy(const std::string& header, const std::string& data, char version = 1) {
  return "\x93NUMPY"s + version + '\0' + static_cast<char>(header.size()) +
         std::string(version == 1 ? 1 : 3, '\0') + header + data;
}

std::string npy_header(const std::string& descr, const std::string& shape,
                       const std::string& fortran = "False") {
  return "{'descr': " + descr + ", 'fortran_order': " + fortran + ", 'shape': " + shape + ", }";
}

}  // namespace

TEST_CASE("npy: a saved file is what NumPy writes") {
  const Folder folder;
  save_npy(tensor({1, 258}, kInt16), folder / "out");
  CHECK(folder.read("out") ==
        npy(npy_header("'<i2'", "(2,)") + std::string(60, ' ') + "\n", "\1\0\2\1"s));
  CHECK_THROWS_WITH(save_npy(ones({1}, kBFloat16), folder / "no"),
                    ContainsSubstring("no bfloat16"));
  CHECK(folder.count() == 1);
}

TEST_CASE("npy: every dtype and any view survive a round trip") {
  const Folder folder;
  std::vector<Tensor> saved{tensor(2.5), zeros({0, 3}), tensor({{1, 2, 3}, {4, 5, 6}}).t()};
  for (int number = 0; number <= static_cast<int>(kComplex128); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (dtype != kBFloat16) saved.push_back(tensor({0, 1, 100}, dtype));
  }
  for (const Tensor& original : saved) {
    save_npy(original, folder / "out");
    const Tensor copy = load_npy(folder / "out", Device("REF"));
    CHECK((copy.dtype() == original.dtype() && copy.sizes() == original.sizes()));
    CHECK((copy.device() == Device("REF") && copy.to_bytes() == original.to_bytes()));
  }
}

TEST_CASE("npy: each version, byte order and memory order reads alike") {
  const Folder folder;
  const char version = GENERATE(1, 2, 3);
  const auto load = [&](const std::string& header, const std::string& data) {
    return load_npy(folder.write("in", npy(header, data, version)));
  };
  for (const Tensor& x : {load(npy_header("'<i2'", "(2, 3)"), "\1\0\2\0\3\0\4\0\5\0\6\1"s),
                          load(npy_header("'>i2'", "(2, 3)", "True"), "\0\1\0\4\0\2\0\5\0\3\1\6"s),
                          load(R"({"shape":(2L,3L,),"descr":"=i2","fortran_order":False})",
                               "\1\0\2\0\3\0\4\0\5\0\6\1"s)}) {
    CHECK((x.dtype() == kInt16 && x.sizes() == Sizes{2, 3}));
    CHECK(x.to_vector<int>() == std::vector{1, 2, 3, 4, 5, 262});
  }
  CHECK(view_as_real(load(npy_header("'>c8'", "()", "True"), "\x40\x20\0\0\xBF\x80\0\0"s))
            .to_vector<float>() == std::vector{2.5F, -1.0F});
}

TEST_CASE("npy: a bad file is refused with the cause") {
  const Folder folder;
  const std::string good = npy(npy_header("'|u1'", "(2,)"), "xx");
  const std::vector<std::pair<std::string, std::string>> cases{
      {"PK\3\4 and so on", "numpy.savez"},
      {npy(npy_header("'|u1'", "(2,)"), "xx", 4), "version 4.0"},
      {"\x93NUMPY\2\0\xFF\xFF\xFF\xFF"s, "the limit is 1048576"},
      {npy(npy_header("'|O'", "(2,)"), "xx"), "Python objects"},
      {npy(npy_header("[('a', '<i4')]", "(2,)"), "xx"), "structured"},
      {npy(npy_header("'<U3'", "(2,)"), "xx"), "'<U3', which tg lacks"},
      {npy(npy_header("'<f16'", "(2,)"), "xx"), "'<f16', which tg lacks"},
      {npy(npy_header("''", "(1,)"), "xx"), "which tg lacks"},
      {npy(npy_header("'|u1'", "(-2,)"), "xx"), "expected a size"},
      {npy(npy_header("'|u1'", "(2,)", "0"), "xx"), "True or False"},
      {npy(npy_header("'|u1'", "(2,), 'shape': (2,)"), "xx"), "'shape' twice"},
      {npy(npy_header("'|u1'", "(4294967296, 4294967296)"), ""), "too large"},
      {npy(npy_header("'|u1'", "(1000000000000,)"), ""), "cut off"},
      {npy("{'descr': '|u1'}", "x"), "lacks descr, fortran_order or shape"},
      {good + good, "after its array"}};
  for (const auto& [bytes, cause] : cases) {
    const std::string path = folder.write("bad", bytes);
    CHECK_THROWS_WITH(load_npy(path), ContainsSubstring(cause) && ContainsSubstring(path));
  }
  for (std::size_t size = 0; size < good.size(); ++size) {
    CHECK_THROWS_WITH(load_npy(folder.write("cut", good.substr(0, size))),
                      ContainsSubstring("cut off"));
  }
}

}  // namespace tg
