// The page that VIZ writes. Its data, as JSON, goes between the two parts.
#pragma once

#include <string_view>

namespace tg::runtime::profile {

inline constexpr std::string_view viz_page_head = R"html(<!doctype html>
<html lang="en"><meta charset="utf-8"><title>tg: graphs and kernels</title>
<style>
body { margin: 0; height: 100vh; display: grid; grid-template: auto 2fr 3fr / 1fr 1fr;
       font: 14px system-ui, sans-serif; color: #1c2733; background: white }
header { grid-column: 1 / 3; padding: 8px 12px; background: #eef2f6 }
section { overflow: auto; border: 1px solid #d5dce3; padding: 0 12px }
#graph { grid-row: 2 / 4 }
table { border-collapse: collapse; width: 100% }
th { position: sticky; top: 0; background: white }
td, th { padding: 3px 6px; text-align: right; white-space: nowrap }
td:first-child, th:first-child { text-align: left }
tbody tr, g { cursor: pointer }
tr.chosen { background: #dbeafe }
g text { font-size: 11px; text-anchor: middle }
g.chosen rect { stroke: black; stroke-width: 2.5 }
path { fill: none; stroke: #9aa7b4 }
pre { font-size: 12px }
h3 { margin: 10px 0 4px }
</style>
<header><label>Plan <select id="plans"></select></label> <span id="note"></span></header>
<section id="graph"></section>
<section><table><thead><tr><th>Kernel<th>Runs<th>Mean µs<th>Share<th>GFLOP/s<th>GB/s</thead>
<tbody id="kernels"></tbody></table></section>
<section id="detail"></section>
<script id="data" type="application/json">)html";

inline constexpr std::string_view viz_page_tail = R"html(</script>
<script>
"use strict";
const byId = id => document.getElementById(id);
const {plans, omitted} = JSON.parse(byId("data").textContent);
const secondsOf = plan => plan.kernels.reduce((sum, kernel) => sum + kernel.seconds, 0);
const colourOf = kernel => kernel < 0 ? "#eee" : `hsl(${kernel * 137 % 360} 70% 85%)`;

// Text only ever goes in as text.
function add(parent, tag, attributes = {}, text = "") {
  const child = document.createElementNS(
      tag == "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI, tag);
  for (const name in attributes) child.setAttribute(name, attributes[name]);
  child.textContent = text;
  return parent.appendChild(child);
}

// A node that is not stored belongs to a kernel that uses it.
function kernelsOfNodes(plan) {
  const owners = plan.nodes.map(() => -1);
  plan.kernels.forEach((kernel, k) => kernel.nodes.forEach(node => owners[node] = k));
  for (let node = plan.nodes.length; node-- > 0;) {
    for (const source of plan.nodes[node].sources) {
      if (owners[source] < 0 && plan.nodes[source].op != "input") owners[source] = owners[node];
    }
  }
  return owners;
}

// Each node stands just above its first user, and as near as it can to its users' column.
function placesOf(nodes) {
  const places = nodes.map(() => ({height: 0, wanted: Infinity})), taken = [];
  for (let node = nodes.length; node-- > 0;) {
    const place = places[node], row = taken[place.height] ??= new Set();
    for (place.column = isFinite(place.wanted) ? place.wanted : 0; row.has(place.column);)
      ++place.column;
    row.add(place.column);
    for (const source of nodes[node].sources) {
      places[source].height = Math.max(places[source].height, place.height + 1);
      places[source].wanted = Math.min(places[source].wanted, place.column);
    }
  }
  return places.map(p => ({x: 90 + 170 * p.column, y: 52 * (taken.length - p.height) - 40}));
}

function drawGraph(plan) {
  const owners = kernelsOfNodes(plan), places = placesOf(plan.nodes);
  const furthest = axis => places.reduce((most, place) => Math.max(most, place[axis]), 0);
  if (!places.length) return add(byId("graph"), "p", {}, `${plan.nodeCount} nodes are too many to draw.`);
  const svg = add(byId("graph"), "svg", {width: furthest("x") + 90, height: furthest("y") + 50});
  plan.nodes.forEach((node, i) => node.sources.forEach(source => {
    const a = places[source], b = places[i];
    add(svg, "path", {d: `M${a.x} ${a.y + 32}C${a.x} ${a.y + 50} ${b.x} ${b.y - 18} ${b.x} ${b.y}`});
  }));
  plan.nodes.forEach((node, i) => {
    const box = add(svg, "g", {transform: `translate(${places[i].x} ${places[i].y})`, "data-kernel": owners[i]});
    add(box, "rect", {x: -80, width: 160, height: 32, rx: 5, fill: colourOf(owners[i])});
    add(box, "text", {y: 13, "font-weight": "bold"}, node.op);
    add(box, "text", {y: 27}, node.type);
    box.onclick = () => owners[i] >= 0 && showKernel(plan, owners[i], "tr");
  });
}

function showKernel(plan, k, scrolled) {
  for (const part of document.querySelectorAll("[data-kernel]"))
    part.classList.toggle("chosen", part.dataset.kernel == k);
  document.querySelector(scrolled + ".chosen")?.scrollIntoView({block: "center", inline: "center"});
  const kernel = plan.kernels[k], detail = byId("detail");
  detail.replaceChildren();
  add(detail, "h3", {}, kernel.name);
  add(detail, "p", {}, kernel.schedule);
  for (const [title, text] of [["Structured form", kernel.structured], ["Source", kernel.source]]) {
    if (!text) continue;
    add(detail, "h3", {}, title);
    add(detail, "pre", {}, text);
  }
}

function showPlan(plan) {
  for (const id of ["graph", "kernels", "detail"]) byId(id).replaceChildren();
  drawGraph(plan);
  const total = secondsOf(plan);
  let slowest = 0;
  plan.kernels.forEach((kernel, k) => {
    const row = add(byId("kernels"), "tr", {"data-kernel": k}), mean = kernel.seconds / kernel.launches;
    const shown = (number, unit = "") => isFinite(number) ? number.toFixed(1) + unit : "";
    add(row, "td", {style: `border-left: 12px solid ${colourOf(k)}`}, kernel.name);
    for (const cell of [kernel.launches, shown(mean * 1e6), shown(100 * kernel.seconds / total, "%"),
                        shown(kernel.flops / mean / 1e9), shown(kernel.bytes / mean / 1e9)])
      add(row, "td", {}, cell);
    row.onclick = () => showKernel(plan, k, "g");
    if (kernel.seconds > plan.kernels[slowest].seconds) slowest = k;
  });
  if (plan.kernels.length) showKernel(plan, slowest, "g");
}

plans.forEach((plan, i) => add(byId("plans"), "option", {},
    `${i + 1}: ${plan.nodeCount} nodes, ${plan.kernels.length} kernels, ` +
    `${(secondsOf(plan) * 1e3).toFixed(2)} ms on ${plan.device}`));
byId("note").textContent = !plans.length ? "No graph was planned." :
    omitted ? `${omitted} later plans are left out.` : "Pick a kernel or a node.";
byId("plans").onchange = () => showPlan(plans[byId("plans").selectedIndex]);
if (plans.length) {
  const times = plans.map(secondsOf);
  byId("plans").selectedIndex = times.indexOf(Math.max(...times));
  byId("plans").onchange();
}
</script></html>
)html";

}  // namespace tg::runtime::profile
