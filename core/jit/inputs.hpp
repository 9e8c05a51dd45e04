#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <unordered_map>
#include <vector>

#include "runtime/snapshot.hpp"
#include "tensor/impl.hpp"

namespace tg::replay {

/// Maps the variables of a capture to those of a call.
using Substitution = std::function<SymInt(const SymInt&)>;

graph::Shape substitute(const graph::Shape& shape, const Substitution& variable);
/// The layout itself if it has no symbols.
LayoutRef substitute(const LayoutRef& layout, const Substitution& variable);

/// Stores the nodes, empty ones too, in one graph with this thread's pending writes.
void store_all(const std::vector<graph::NodeRef>& nodes);

/// Numbers objects in the order in which they are first met.
class Numbering {
 public:
  /// The object's number, which is the count of earlier ones if it is new.
  int number(const void* object);

 private:
  // Most calls have a few tensors, and a search is then quicker than a table.
  std::array<const void*, 8> first_{};
  std::unordered_map<const void*, int> rest_;
  int count_ = 0;
};

/// What a call is given: its arguments, and the gradients that it finds. Two calls with one key
/// differ only in the contents of the cells and the values of the variables.
class Inputs {
 public:
  /// Returns its position among `tensors`, or -1 if it is undefined.
  int add(const Tensor& tensor);
  void add(const SymInt& integer);

  struct Given {
    Tensor tensor;
    int cell;
    /// The variable that stands for a view's offset, or -1 if the offset is in the key.
    int offset;
    std::int64_t max_offset;
  };

  runtime::Key key;
  // Each of these is listed once.
  std::vector<Given> tensors;
  std::vector<CellRef> cells;
  /// A view's offset is listed too, so these may be any expressions.
  std::vector<SymInt> variables;

 private:
  void add(const graph::Shape& shape);

  Numbering tensor_numbers_;
  Numbering cell_numbers_;
  Numbering variable_numbers_;
};

}  // namespace tg::replay
