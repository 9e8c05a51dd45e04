#include "table.hpp"

#include <sstream>

namespace tg::pytorch {
namespace {

constexpr const char* values_text =
#include "pytorch_values.inc"
    ;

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

std::vector<Example> read_examples() {
  std::istringstream text(values_text);
  std::vector<Example> all;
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
  return all;
}

}  // namespace

const std::vector<Example>& examples() {
  static const std::vector<Example> all = read_examples();
  return all;
}

Tensor weights_like(const Tensor& like) {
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
