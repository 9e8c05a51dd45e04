// The structured kernel in words, for DEBUG=5.
#include <fmt/core.h>

#include <array>

#include "schedule/stage.hpp"
#include "tg/sdk/dtype.hpp"
#include "tg/sdk/kernel.hpp"

namespace tg::schedule {
namespace {

template <typename Items, typename Describe>
std::string list(const Items& items, const Describe& describe) {
  std::string text;
  for (const auto& item : items) text += (text.empty() ? "" : ", ") + describe(item);
  return text;
}

std::string element(int array, const std::vector<Index>& coordinates) {
  return fmt::format("a{}[{}]", array, list(coordinates, std::mem_fn(&Index::to_string)));
}

std::string describe_axes(const Axes& axes) {
  return list(axes, [](const Axis& axis) {
    std::string text = fmt::format("i{} < {}", axis.variable, axis.extent);
    for (const Index& limit : axis.limits) text += " and " + limit.to_string();
    return text;
  });
}

class StageWriter {
 public:
  std::string write(const Stage& stage) {
    text_ = fmt::format("for {}:\n", describe_axes(stage.axes));
    if (!stage.is_map()) line("over " + describe_axes(stage.reduce_axes));
    for (const Factor& factor : stage.factors) {
      line("factor at " + list(factor.dims, [](const Factor::Dim& dim) {
             return fmt::format("i{} = {}{}", dim.variable, dim.coordinate.to_string(),
                                dim.bound ? " (padded)" : "");
           }));
      line("r0 sums a product with " + name(factor.value));
    }
    for (std::size_t i = 0; i < stage.reductions.size(); ++i) {
      const Reduction& reduction = stage.reductions[i];
      line(fmt::format("r{} = {} {}", i, name_of(reduction.fold), name(reduction.value)));
    }
    for (const Lookup& lookup : stage.lookups) {
      line(fmt::format("i{} = {} checked below {}", lookup.variable, name(lookup.index),
                       lookup.bound.to_string()));
    }
    for (const Store& store : stage.stores) {
      line(element(store.array, store.coordinates) + " = " + name(store.value));
    }
    return text_;
  }

 private:
  void line(const std::string& text) { text_ += "  " + text + "\n"; }

  std::string name(const ExprRef& expr) {
    const int dtype = static_cast<int>(expr->dtype);
    switch (expr->kind) {
      case Expr::Kind::Constant:
        return sdk::is_float(dtype) ? fmt::format("{}", sdk::float_from_bits(dtype, expr->bits))
                                    : fmt::format("{}", sdk::integer_from_bits(dtype, expr->bits));
      case Expr::Kind::Parameter: return fmt::format("p{}", expr->id);
      case Expr::Kind::Result: return fmt::format("r{}", expr->id);
      case Expr::Kind::Position: return expr->indices[0].to_string();
      case Expr::Kind::Load: return element(expr->id, expr->indices);
      case Expr::Kind::Within:
        return fmt::format("0 <= {} < {}", expr->indices[0].to_string(),
                           expr->indices[1].to_string());
      case Expr::Kind::Apply: break;
    }
    if (!names_.contains(expr.get())) {
      const std::string args = list(expr->args, [this](const ExprRef& arg) { return name(arg); });
      const std::string fresh = fmt::format("t{}", names_.size());
      line(fmt::format("{} = {}.{}({})", fresh, sdk::op_info(expr->id).name, sdk::dtype_name(dtype),
                       args));
      names_[expr.get()] = fresh;
    }
    return names_[expr.get()];
  }

  std::string text_;
  std::unordered_map<const Expr*, std::string> names_;
};

}  // namespace

std::string to_text(const Kernel& kernel) {
  std::string text;
  for (const Stage& stage : kernel.stages) text += StageWriter().write(stage);
  return text;
}

}  // namespace tg::schedule
