#include "table.hpp"

#include <array>
#include <sstream>
#include <stdexcept>

#include "tensor/pairs.hpp"

namespace tg::pytorch {

#define TG_GROUP(name, values) Functions name##_cases();
#include "pytorch_groups.inc"
#undef TG_GROUP

namespace {

struct Group {
  Functions (*cases)();
  const char* values;
};

#define TG_GROUP(name, values) Group{name##_cases, values},
constexpr std::array groups{
#include "pytorch_groups.inc"
};
#undef TG_GROUP

Record read_record(std::istream& words) {
  Record record;
  std::string word;
  std::size_t rank = 0;
  words >> word >> rank;
  while (to_string(record.dtype) != word) {
    record.dtype = static_cast<DType>(static_cast<int>(record.dtype) + 1);
  }
  for (auto* list : {&record.sizes, &record.strides}) {
    list->resize(rank);
    for (std::int64_t& item : *list) words >> item;
  }
  while (words >> word) record.elements.push_back(std::stod(word));
  return record;
}

void read_examples(const char* values, std::vector<Example>& all) {
  std::istringstream text(values);
  std::string line, kind;
  std::getline(text, line);
  while (std::getline(text, line)) {
    std::istringstream words(line);
    words >> kind;
    if (kind == "case") {
      words >> all.emplace_back().name;
      continue;
    }
    Example& last = all.back();
    (kind == "in"    ? last.inputs
     : kind == "out" ? last.outputs
                     : last.gradients)
        .push_back(read_record(words));
  }
}

}  // namespace

const Functions& functions() {
  static const Functions all = [] {
    Functions merged;
    for (const Group& group : groups) {
      Functions own = group.cases();
      merged.merge(own);
      if (!own.empty()) throw std::logic_error("two groups have the case " + own.begin()->first);
    }
    return merged;
  }();
  return all;
}

Tensor Record::tensor() const {
  Tensor values = tg::tensor(elements, build::part_dtype(dtype));
  if (is_complex(dtype)) values = view_as_complex(values.view({values.numel() / 2, 2}));
  if (values.view(sizes).strides() == strides || elements.empty()) return values.view(sizes);
  return empty_like(values).as_strided(sizes, strides).copy_(values.view(sizes));
}

std::vector<double> elements_of(const Tensor& tensor) {
  return (tensor.is_complex() ? view_as_real(tensor) : tensor).to_vector<double>();
}

const std::vector<Example>& examples() {
  static const std::vector<Example> all = [] {
    std::vector<Example> read;
    for (const Group& group : groups) read_examples(group.values, read);
    return read;
  }();
  return all;
}

Tensor weights_like(const Tensor& like) {
  if (like.is_complex()) return view_as_complex(weights_like(view_as_real(like)));
  std::vector<double> numbers;
  for (int i = 0; i < like.numel(); ++i) numbers.push_back((i * 7 % 11 - 4.5) / 4);
  return tensor(numbers, like.dtype()).view(like.sizes());
}

Tensors gradients(const Tensor& output, const Tensors& inputs, const Tensor& seed,
                  bool create_graph) {
  Tensors leaves = inputs;
  std::erase_if(leaves, [](const Tensor& x) { return !x.requires_grad(); });
  Tensors grads(leaves.size());
  if (output.requires_grad()) grads = grad({output}, leaves, {seed}, {}, create_graph, true);
  for (std::size_t i = 0; i < grads.size(); ++i) {
    if (!grads[i].defined()) grads[i] = zeros_like(leaves[i]);
  }
  return grads;
}

}  // namespace tg::pytorch
