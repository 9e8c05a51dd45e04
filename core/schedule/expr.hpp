// The value that a kernel computes at one point of its axes.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <unordered_map>
#include <vector>

#include "graph/index.hpp"
#include "tg/dtype.hpp"

namespace tg::schedule {

using graph::Index;
using graph::Substitution;

struct Expr;
using ExprRef = std::shared_ptr<const Expr>;

/// The scheduler bounds the size of an expression, so passes may recurse on one.
struct Expr {
  enum class Kind : std::uint8_t {
    Constant,   ///< `bits`
    Parameter,  ///< the graph's parameter `id`
    Position,   ///< the value of indices[0]
    Within,     ///< whether 0 <= indices[0] < indices[1]
    Load,       ///< array `id` at `indices`; zero outside the array, or where args[0] is false
    Apply,      ///< the ABI's opcode `id` on `args`
    Result,     ///< the stage's reduction `id`
  };
  Kind kind{};
  DType dtype{};
  int id = 0;
  std::uint64_t bits = 0;
  std::vector<Index> indices;
  std::vector<ExprRef> args;

  bool applies(int opcode) const { return kind == Kind::Apply && id == opcode; }
};

ExprRef make(Expr expr);
ExprRef constant(DType dtype, std::uint64_t bits);
ExprRef position(DType dtype, Index index);
ExprRef load(DType dtype, int array, std::vector<Index> coordinates);
ExprRef apply(int opcode, DType dtype, std::vector<ExprRef> args);
ExprRef cast(ExprRef value, DType dtype);
ExprRef result(DType dtype, int reduction);

// In a condition, null stands for true.
ExprRef within(const Index& index, const Index& bound);
ExprRef both(ExprRef a, ExprRef b);
/// `value` where the condition holds, and the constant `fill` elsewhere.
ExprRef where(const ExprRef& condition, ExprRef value, std::uint64_t fill);

/// Rebuilds expressions from the leaves up, and each shared part only once.
class Rewriter {
 public:
  /// The rule is given a copy of each part, whose arguments are rewritten already.
  explicit Rewriter(std::function<ExprRef(Expr)> rule) : rule_(std::move(rule)) {}
  /// Keeps a reference to the substitution.
  explicit Rewriter(const Substitution& substitution);

  ExprRef operator()(const ExprRef& expr);

 private:
  std::function<ExprRef(Expr)> rule_;
  std::unordered_map<ExprRef, ExprRef> done_;
};

/// Puts `values[n]` in the place of result n.
Rewriter replacing_results(std::vector<ExprRef> values);

/// The distinct parts of the expressions, each after its arguments. Null roots are skipped.
std::vector<ExprRef> parts(const std::vector<ExprRef>& roots);

/// Whether any index in the expression uses the variable.
bool depends_on(const ExprRef& expr, int variable);

/// A rough count of the instructions that an opcode takes.
int opcode_cost(int opcode);

}  // namespace tg::schedule
