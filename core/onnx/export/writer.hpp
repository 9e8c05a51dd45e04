#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <set>
#include <string>
#include <variant>
#include <vector>

#include "value.hpp"

namespace tg::onnx {

namespace proto {
class GraphProto;
}

/// A value of the model that is being written.
struct Term {
  std::string name;
  DType dtype{};
  Shape shape;
};

bool is_same_shape(const Shape& a, const Shape& b);

/// Collects nodes and initializers, and writes those that the outputs need.
class Writer {
 public:
  using Settings = std::map<std::string, std::variant<std::int64_t, Ints, std::string>>;

  /// The names are the user's, which no other value may take.
  explicit Writer(std::set<std::string> reserved) : reserved_(std::move(reserved)) {}

  void add_input(const Term& input) { inputs_.push_back(input); }
  void add_output(const Term& value, const std::string& name);
  void save(const std::string& path, bool external_data) const;

  Term node(const std::string& type, const std::vector<Term>& inputs, DType dtype, Shape shape,
            Settings settings = {});
  /// The operands broadcast. The result has the dtype of the last, or is bool for a comparison.
  Term apply(const std::string& type, const std::vector<Term>& operands, Settings settings = {});
  Term data(const Tensor& tensor);
  /// It has no dimensions.
  Term number(const Scalar& value, DType dtype);
  /// A vector of int64, computed from the inputs' shapes where it is symbolic.
  Term sizes(const Shape& values);
  Term range(const SymInt& size, DType dtype = kInt64);

  // Each of these writes nothing if it would change nothing.
  Term cast(const Term& x, DType dtype);
  Term reshape(const Term& x, const Shape& shape);
  Term expand(const Term& x, const Shape& shape);
  Term slice(const Term& x, std::size_t dim, const SymInt& start, const SymInt& count,
             std::int64_t step = 1);

 private:
  struct Step {
    std::string type;
    std::vector<std::string> inputs;
    std::string output;
    Settings settings;
  };
  struct Initializer {
    Term term;
    std::string bytes;
  };

  std::string fresh_name(const std::string& stem);
  Term initializer(DType dtype, const Shape& shape, std::string bytes);
  Term symbolic_size(const SymInt& size);
  /// Returns the names that those nodes read.
  std::set<std::string> add_needed_nodes(proto::GraphProto& graph) const;

  std::set<std::string> reserved_;
  std::int64_t names_ = 0;
  std::vector<Term> inputs_, outputs_;
  std::vector<Step> steps_;
  std::deque<Initializer> initializers_;
  /// Small initializers, by their type and bytes.
  std::map<std::string, Term> small_;
  std::vector<std::pair<SymInt, Term>> symbols_;
  /// What each Reshape was made from.
  std::map<std::string, Term> origins_;
};

}  // namespace tg::onnx
