// The timeline in Chrome's trace format, and the data of the page.
#include <fmt/core.h>

#include <map>
#include <nlohmann/json.hpp>

#include "runtime/profile/profile.hpp"
#include "runtime/profile/viz_page.hpp"
#include "schedule/opcodes.hpp"

namespace tg::runtime::profile {
namespace {

using Json = nlohmann::json;

/// With no '<', so that no text can end the script that holds it.
std::string inert_text(const Json& json) {
  std::string text;
  for (const char c : json.dump(-1, ' ', false, Json::error_handler_t::replace))
    text += c == '<' ? std::string_view("\\u003c") : std::string_view(&c, 1);
  return text;
}

std::string_view label_of(const graph::FlatNode& node) {
  constexpr std::array kinds{"input",   "constant", "scalar", "iota", "",
                             "reshape", "view",     "update", "",     "contract",
                             "gather",  "scatter",  "copy",   "pairs"};
  static_assert(kinds.size() == std::variant_size_v<graph::Op>);
  if (const auto* reduce = node.as<graph::op::Reduce>()) return name_of(reduce->fold);
  const auto* pointwise = node.as<graph::op::Elementwise>();
  return pointwise != nullptr ? sdk::op_info(schedule::opcode_of(pointwise->alu)).name
                              : kinds[node.op.index()];
}

Json json_of(const ShownPlan& plan) {
  Json nodes = Json::array();
  for (const graph::FlatNode& node : plan.graph) {
    std::string shape;
    for (const graph::Extent& size : node.shape)
      shape +=
          fmt::format("{}{}{}", shape.empty() ? "" : ", ", size.is_symbolic() ? "≤" : "", size.max);
    nodes.push_back({{"op", label_of(node)},
                     {"type", fmt::format("{}[{}]", to_string(node.dtype), shape)},
                     {"sources", node.sources}});
  }
  Json kernels = Json::array();
  for (const ShownKernel& k : plan.kernels) {
    kernels.push_back({{"name", k.name},
                       {"schedule", k.schedule},
                       {"structured", k.structured},
                       {"source", k.source},
                       {"nodes", k.nodes},
                       {"flops", k.flops},
                       {"bytes", k.bytes},
                       {"launches", k.launches},
                       {"seconds", k.seconds}});
  }
  return {{"device", plan.device},
          {"nodeCount", plan.node_count},
          {"nodes", nodes},
          {"kernels", kernels}};
}

}  // namespace

std::string trace_json(std::span<const Event> events, std::size_t omitted) {
  std::string text;
  const auto add = [&](const Json& event) {
    text += (text.empty() ? "\n" : ",\n") + inert_text(event);
  };
  std::map<std::string_view, std::size_t> tracks;
  for (const Event& event : events) {
    const auto [track, is_new] = tracks.try_emplace(event.track, tracks.size() + 1);
    if (is_new)
      add({{"ph", "M"},
           {"name", "thread_name"},
           {"pid", 1},
           {"tid", track->second},
           {"args", {{"name", event.track}}}});
    Json slice{{"ph", "X"},         {"name", event.name},   {"pid", 1}, {"tid", track->second},
               {"ts", event.start}, {"dur", event.duration}};
    if (event.bytes > 0) slice["args"] = {{"flops", event.flops}, {"bytes", event.bytes}};
    add(slice);
  }
  return fmt::format(R"({{"otherData": {{"omittedEvents": {}}}, "traceEvents": [{}]}})"
                     "\n",
                     omitted, text);
}

std::string viz_page(std::span<const std::shared_ptr<ShownPlan>> plans, std::size_t omitted) {
  Json data{{"omitted", omitted}, {"plans", Json::array()}};
  for (const auto& plan : plans) data["plans"].push_back(json_of(*plan));
  return fmt::format("{}{}{}", viz_page_head, inert_text(data), viz_page_tail);
}

}  // namespace tg::runtime::profile
