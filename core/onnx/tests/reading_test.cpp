#include "sketch.hpp"
#include "tg/runtime.hpp"

namespace tg::onnx {
namespace {

/// y = x + w, where the weight is the 8 bytes from `offset` on in a file.
std::string with_external_weight(const std::string& location, const std::string& offset = "4") {
  const Sketch s;
  s.input("x", {"2"});
  proto::TensorProto& weight = s.weight("w", zeros({2}));
  weight.clear_raw_data();
  weight.set_data_location(proto::TensorProto::EXTERNAL);
  for (const auto& [key, value] : {std::pair{"location", location}, std::pair{"offset", offset}}) {
    auto& entry = *weight.add_external_data();
    entry.set_key(key);
    entry.set_value(value);
  }
  s.node("Add", {"x", "w"}, {"y"});
  s.outputs({"y"});
  return s.bytes();
}

/// The floats 0, 1 and 2.
const std::string three_floats = "\0\0\0\0\0\0\x80\x3f\0\0\0\x40"s;

}  // namespace

TEST_CASE("a model describes itself") {
  Sketch s(13);
  s.input("x", {"batch", "3"});
  s.input("w", {"3"});
  s.weight("w", tensor({1.F, 2.F, 3.F}));
  s.node("Mul", {"x", "w"}, {"y"});
  s.outputs({"y"});
  s.model.add_metadata_props()->set_key("author");
  const Model model = s.load();
  REQUIRE(model.inputs().size() == 1);
  CHECK(model.inputs()[0].type_text() == "float32[batch, 3]");
  CHECK(model.outputs()[0].type_text() == "?[...]");
  CHECK(model.opsets().at("") == 13);
  CHECK(model.operator_counts().at("Mul") == 1);
  CHECK(model.metadata().contains("author"));
  check_values(model.run({{"x", ones({1, 3}, "REF")}}).at("y"), {1, 2, 3});

  CHECK_THROWS_WITH(model.run({}), ContainsSubstring("'x', float32[batch, 3], is missing"));
  CHECK_THROWS_WITH(model.run({{"z", ones({1, 3})}}),
                    ContainsSubstring("no input 'z'; it takes 'x'"));
  CHECK_THROWS_WITH(model({ones({3})}), ContainsSubstring("but is float32[3]"));
  CHECK_THROWS_WITH(model({ones({1, 3}, kInt32)}), ContainsSubstring("but is int32[1, 3]"));
  CHECK_THROWS_WITH(model.parameters(), ContainsSubstring("trainable"));
}

TEST_CASE("all that is missing is listed at once") {
  Sketch s;
  s.input("x", {"1"});
  add_node(s.function("Wrapper"), "vendor::InFunction", {"a"}, {"b"});
  s.node("Mystery", {"x"}, {"a"});
  s.node("local::Wrapper", {"a"}, {"b"});
  s.node("Cast", {"b"}, {"c"}).integer("to", 19);
  const GraphSketch branch(s.node("If", {"c"}, {"y"}), "then_branch");
  branch.node("vendor::InBranch", {"c"}, {"d"});
  branch.node("Mystery", {"d"}, {"e"});
  branch.outputs({"e"});
  s.outputs({"y"});
  try {
    s.load();
    FAIL("it loaded");
  } catch (const Unsupported& error) {
    CHECK(error.missing() ==
          Names{"Mystery", "the type float8e5m2", "vendor::InBranch", "vendor::InFunction"});
  }
}

TEST_CASE("what constants show to be missing is refused before a run") {
  const Sketch s(21), old(8);
  s.input("x", {"1"});
  s.weight("w", ones({1, 1, 1, 1, 1, 1}));
  proto::TensorProto& zero = s.weight("zero", tensor({false}));
  zero.set_data_type(proto::TensorProto::INT8);
  s.node("Conv", {"x", "w"}, {"a"});
  s.node("QLinearMatMul", {"a", "x", "zero", "a", "x", "zero", "x", "zero"}, {"y"});
  s.outputs({"y"});
  CHECK_THROWS_WITH(s.load(),
                    ContainsSubstring("more than 3 dimensions") && ContainsSubstring("to int8"));
  old.input("x", {"1"});
  old.node("Scan", {"x", "x"}, {"y"});
  old.outputs({"y"});
  CHECK_THROWS_WITH(old.load(), ContainsSubstring("Scan with sequence_lens"));
}

TEST_CASE("functions take attributes, defaults and overloads") {
  Sketch s;
  s.input("x", {"1"});
  proto::FunctionProto& leaky = s.function("F");
  add_node(leaky, "LeakyRelu", {"a"}, {"b"})
      .real("alpha", 0)
      .node.mutable_attribute(0)
      ->set_ref_attr_name("slope");
  proto::NodeProto holder;
  *leaky.add_attribute_proto() = NodeSketch{holder}.real("slope", 0.5).node.attribute(0);
  proto::FunctionProto& negated = s.function("F");
  negated.set_overload("negated");
  add_node(negated, "local::F", {"a"}, {"t"})
      .real("slope", 0)
      .node.mutable_attribute(0)
      ->set_ref_attr_name("outer");
  add_node(negated, "Neg", {"t"}, {"b"});
  s.node("local::F", {"x"}, {"by_default"});
  s.node("local::F", {"x"}, {"given"}).real("slope", 0.25);
  s.node("local::F", {"x"}, {"passed_on"}).real("outer", 2).node.set_overload("negated");
  s.node("local::F", {"x"}, {"left_out"}).node.set_overload("negated");
  s.outputs({"by_default", "given", "passed_on", "left_out"});
  check_values(cat(s.load()({tensor({-8.F})})), {-4, -2, 16, 4});
}

TEST_CASE("functions may neither recurse nor multiply without bound") {
  Sketch s;
  s.input("x", {"1"});
  s.node("local::F0", {"x"}, {"y"});
  s.outputs({"y"});
  SECTION("recursion") {
    add_node(s.function("F0"), "local::F0", {"a"}, {"b"});
    CHECK_THROWS_WITH(s.load(), ContainsSubstring("nest more than 30 deep"));
  }
  SECTION("doubling") {
    for (int level = 0; level < 28; ++level) {
      proto::FunctionProto& function = s.function("F" + std::to_string(level));
      const std::string next = level < 27 ? "local::F" + std::to_string(level + 1) : "Neg";
      add_node(function, next, {"a"}, {"t"});
      add_node(function, next, {"t"}, {"b"});
    }
    CHECK_THROWS_WITH(s.load(), ContainsSubstring("more than 4000000 nodes"));
  }
}

TEST_CASE("external data stays within the model's folder") {
  const Folder folder;
  const auto run = [&](const std::string& location, const std::string& offset = "4") {
    return Model(folder.write("model/m.onnx", with_external_weight(location, offset)))(
        {ones({2})})[0];
  };
  folder.write("model/parts/w.bin", three_floats);
  folder.write("secret.bin", three_floats);
  fs::create_symlink("parts/w.bin", folder / "model/near");
  fs::create_symlink("../secret.bin", folder / "model/far");
  fs::create_directory_symlink("..", folder / "model/up");
  check_values(run("parts/w.bin"), {2, 3});
  check_values(run("./near"), {2, 3});
  for (const std::string& location :
       Names{"../secret.bin", "parts/../../secret.bin", folder / "secret.bin", "far",
             "up/secret.bin", "..\\secret.bin", "C:secret.bin", ""}) {
    CHECK_THROWS_WITH(run(location), ContainsSubstring("not a file inside the model's folder"));
  }
  CHECK_THROWS_WITH(run("parts/w.bin", "5"), ContainsSubstring("has 12 bytes"));
  CHECK_THROWS_WITH(run("parts/w.bin", "-4"), ContainsSubstring("no whole number"));
  CHECK_THROWS_WITH(run("parts"), ContainsSubstring("it is a folder"));
  CHECK_THROWS_WITH(run("absent"), ContainsSubstring("No such file"));

  const std::string bytes = with_external_weight("w.bin");
  const auto memory = std::as_bytes(std::span(bytes));
  CHECK_THROWS_WITH(Model::from_bytes(memory), ContainsSubstring("no data_folder"));
  check_values(Model::from_bytes(memory, {.data_folder = folder / "model/parts"})({ones({2})})[0],
               {2, 3});
}

TEST_CASE("external data may be linked as in Hugging Face's cache") {
  const Folder folder;
  const std::string model = "models--a--b/", snapshot = folder / (model + "snapshots/main/onnx/");
  folder.write(model + "blobs/1", with_external_weight("m.onnx_data"));
  folder.write(model + "blobs/2", three_floats);
  fs::create_directories(snapshot);
  fs::create_symlink("../../../blobs/1", snapshot + "m.onnx");
  fs::create_symlink("../../../blobs/2", snapshot + "m.onnx_data");
  check_values(Model(snapshot + "m.onnx")({ones({2})})[0], {2, 3});
}

TEST_CASE("tensors may be typed lists, sparse or packed") {
  const Sketch s(21);
  proto::TensorProto& nibbles = s.weight("q", zeros({3}));
  nibbles.set_data_type(22);
  nibbles.set_raw_data("\x78\x0f");
  proto::TensorProto& scale = s.weight("scale", zeros({}));
  scale.clear_raw_data();
  scale.add_float_data(0.5);
  proto::SparseTensorProto& sparse = *s.graph.add_sparse_initializer();
  sparse.add_dims(3);
  fill(*sparse.mutable_values(), tensor({10.F})).set_name("sparse");
  fill(*sparse.mutable_indices(), tensor({1}));
  s.node("DequantizeLinear", {"q", "scale"}, {"d"});
  s.node("Add", {"d", "sparse"}, {"y"});
  s.outputs({"y"});
  check_values(s.load()({})[0], {-4, 13.5, -0.5});
}

TEST_CASE("loading leaves a constant that is far larger than the file to the runs") {
  const auto sum_of_a_square = [](std::int64_t side) {
    const Sketch s;
    s.weight("shape", tensor({side, side}));
    fill(*s.node("ConstantOfShape", {"shape"}, {"ones"})
              .attribute("value", proto::AttributeProto::TENSOR)
              .mutable_t(),
         tensor({1.F}));
    s.node("ReduceSum", {"ones"}, {"y"});
    s.outputs({"y"});
    return s.load();
  };
  const std::int64_t launched = statistics().kernels_launched;
  const Model large = sum_of_a_square(300);
  REQUIRE(statistics().kernels_launched == launched);
  sum_of_a_square(1 << 28);
  check_values(large({})[0], {90'000});
  check_values(sum_of_a_square(256)({})[0], {65'536});
}

TEST_CASE("a few bytes cannot ask for endless work or memory") {
  Sketch s;
  s.input("x", {"2"});
  s.outputs({"y"});
  const auto refuses = [&](const char* cause) {
    CHECK_THROWS_WITH(s.load()({ones({2})}), ContainsSubstring(cause));
  };
  SECTION("a sparse tensor") {
    proto::SparseTensorProto& sparse = *s.graph.add_sparse_initializer();
    sparse.add_dims(1 << 30);
    fill(*sparse.mutable_values(), ones({1})).set_name("y");
    fill(*sparse.mutable_indices(), tensor({1}));
    refuses("more than 2147483648 bytes");
    sparse.set_dims(0, 2);
    sparse.mutable_indices()->Clear();
    fill(*sparse.mutable_indices(), zeros({0, 1LL << 40}, kInt64));
    refuses("do not suit its shape");
  }
  SECTION("the parts of an empty tensor") {
    s.weight("wide", zeros({1LL << 40, 0}));
    s.node("SplitToSequence", {"wide"}, {"y"});
    refuses("more than 1048576 parts");
  }
  SECTION("the coordinates of no index") {
    s.weight("wide", zeros({0, 1LL << 40}, kInt64));
    s.node("GatherND", {"x", "wide"}, {"y"});
    refuses("more coordinates");
  }
  SECTION("a sequence of sequences") {
    s.node("SequenceConstruct", {"x"}, {"inner"});
    s.node("SequenceConstruct", {"inner", "inner"}, {"y"});
    refuses("holds only tensors");
  }
  SECTION("a size that no tensor has") {
    s.weight("one", ones({1}));
    s.weight("size", tensor({INT64_MAX}));
    s.node("Resize", {"one", "", "", "size"}, {"y"});
    refuses("past the limit");
  }
  SECTION("a count that is a float") {
    s.weight("k", tensor({1e30F}));
    s.node("TopK", {"x", "k"}, {"y"});
    refuses("must be an integer");
  }
}

TEST_CASE("a faulty model is refused with the cause") {
  const Folder folder;
  const auto load = [&](const std::string& bytes) { return Model(folder.write("m.onnx", bytes)); };
  CHECK_THROWS_WITH(load(""), ContainsSubstring("it is empty"));
  CHECK_THROWS_WITH(load("version https://git-lfs.github.com/spec/v1\n"),
                    ContainsSubstring("Git LFS"));
  Sketch s;
  s.input("x", {"2"});
  proto::TensorProto& weight = s.weight("w", ones({2}));
  s.node("Add", {"x", "w"}, {"y"});
  s.outputs({"y"});
  CHECK_THROWS_WITH(load(s.bytes().substr(0, 30)), ContainsSubstring("cut off"));
  SECTION("data that is too short") {
    weight.set_dims(0, std::int64_t{1} << 40);
    CHECK_THROWS_WITH(s.load(),
                      ContainsSubstring("the tensor 'w': its shape [1099511627776] takes"));
  }
  SECTION("a cycle") {
    s.node("Neg", {"z"}, {"z"});
    CHECK_THROWS_WITH(s.load(), ContainsSubstring("'z' is used, but"));
  }
  SECTION("a name used twice") {
    s.node("Neg", {"x"}, {"y"});
    CHECK_THROWS_WITH(s.load(), ContainsSubstring("'y' is defined twice"));
  }
  SECTION("an opset of the future") {
    s.model.mutable_opset_import(0)->set_version(99);
    CHECK_THROWS_WITH(s.load(), ContainsSubstring("opset 99"));
  }
  SECTION("a bad attribute") {
    s.node("Softmax", {"x"}, {"z"}).integer("axis", 5);
    CHECK_THROWS_WITH(s.load()({ones({2})}), "the Softmax node 'z': there is no axis 5 among 1");
  }
}

}  // namespace tg::onnx
