"use strict";

const MOST_NODES = 80;
const FINDINGS_AT_ONCE = 50;

const report = JSON.parse(document.getElementById("data").textContent);
const hasActivity = report.routines.some((routine) => routine.active.length);
const missing = report.without_source.map((name) => ({ name, calls: [] }));
const routines = new Map(
  [...report.routines, ...missing].map((r) => [r.name, { ...r, callers: [], findings: [] }]),
);
for (const { name, calls } of routines.values()) {
  for (const callee of calls) routines.get(callee).callers.push(name);
}
for (const finding of report.diagnostics) routines.get(finding.routine)?.findings.push(finding);

// Strings among the children become text nodes, never markup.
function filled(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) node.setAttribute(name, value);
  for (const child of children.flat(Infinity)) if (child) node.append(child);
  return node;
}
const html = (tag, attributes, ...children) =>
  filled(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) =>
  filled(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);

const address = (name) => `#${encodeURIComponent(name)}`;
const link = (name) => (routines.has(name) ? html("a", { href: address(name) }, name) : name);
const links = (names, between) => names.map((name, i) => [i > 0 && between, link(name)]);
const gravest = (routine) => routine.findings[0]?.severity ?? "";

// The first MOST_NODES routines met going down from each of `starts` in turn, after a few of `callers`.
function nearby(starts, callers) {
  const below = new Set();
  for (const start of starts) {
    const met = new Set(below.has(start) ? [] : [start]);
    for (const name of met) {
      below.add(name);
      for (const callee of routines.get(name).calls) if (!below.has(callee)) met.add(callee);
    }
  }
  const above = callers.slice(0, MOST_NODES / 4);
  return {
    shown: new Set([...new Set([...above, ...below])].slice(0, MOST_NODES)),
    total: new Set([...callers, ...below]).size,
  };
}

// Columns of names, each routine to the right of its callers, except round a cycle.
function columns(shown) {
  const depths = new Map();
  const depth = (name) => {
    if (!depths.has(name)) {
      depths.set(name, -1);
      const callers = routines.get(name).callers.filter((caller) => shown.has(caller));
      depths.set(name, 1 + Math.max(-1, ...callers.map(depth)));
    }
    return depths.get(name);
  };
  const result = [];
  for (const name of [...shown].reverse()) (result[depth(name)] ??= []).unshift(name);
  return result;
}

function layout(shown) {
  const all = columns(shown);
  const rows = Math.max(0, ...all.map((names) => names.length));
  const boxes = new Map();
  let x = 16;
  for (const names of all) {
    const width = 20 + 8 * Math.max(...names.map((name) => name.length));
    const top = 28 + 18 * Math.min(rows - names.length, 8);
    names.forEach((name, row) => boxes.set(name, { x, y: top + 36 * row, width }));
    x += width + 64;
  }
  return { boxes, width: x, height: 36 * rows + 20 };
}

function edge(from, to) {
  const start = from.x + from.width;
  const rise = to.x > from.x ? 0 : 28; // a recursive call arches back
  const d = `M${start},${from.y} C${start + 40},${from.y - rise}
    ${to.x - 40},${to.y - rise} ${to.x},${to.y}`;
  return svg("path", { d, "marker-end": "url(#arrow)" });
}

function node(name, { x, y, width }, focus) {
  const routine = routines.get(name);
  const kinds = [!routine.file && "missing", routine.active?.length && "active",
    name === focus && "focus", gravest(routine)];
  return svg("a", { href: address(name), class: kinds.filter(Boolean).join(" ") },
    svg("rect", { x, y: y - 12, width, height: 24, rx: 5 }),
    svg("text", { x: x + 10, y }, name));
}

function callGraph(starts, focus) {
  const { shown, total } = nearby(starts, routines.get(focus)?.callers ?? []);
  const { boxes, width, height } = layout(shown);
  const arrow = svg("marker",
    { id: "arrow", markerWidth: 7, markerHeight: 6, refX: 7, refY: 3, orient: "auto",
      markerUnits: "userSpaceOnUse" },
    svg("path", { d: "M0,0 L7,3 L0,6 Z" }));
  const edges = [...shown].flatMap((from) => routines.get(from).calls
    .filter((to) => shown.has(to))
    .map((to) => ({ ends: [from, to], path: edge(boxes.get(from), boxes.get(to)) })));
  const light = (name) =>
    edges.forEach(({ ends, path }) => path.classList.toggle("lit", ends.includes(name)));
  const nodes = [...boxes].map(([name, box]) => Object.assign(node(name, box, focus),
    { onmouseenter: () => light(name), onmouseleave: () => light(null) }));
  const paths = edges.map(({ path }) => path);
  return [
    html("h2", {}, "Call graph"),
    html("div", { class: "graph" }, svg("svg", { width, height }, arrow, paths, nodes)),
    html("p", { class: "faint" },
      hasActivity && "Blue: active. ", "Coloured border: has findings. Dashed: no source. ",
      "Point at a routine to trace its calls. ",
      shown.size < total && `Showing ${shown.size} of ${total} routines; choose one to see more.`),
  ];
}

function findingCard(finding) {
  const lines = finding.excerpt.map(([number, text]) =>
    html("div", { "data-line": number, class: number === finding.line ? "marked" : "" }, text));
  const chain = finding.chain.length ? finding.chain : [finding.routine].filter(Boolean);
  return html("article", { class: finding.severity },
    html("p", {}, html("strong", {}, `${finding.severity}: `), finding.message, " ",
      html("span", { class: "faint" }, `[${finding.code}]`)),
    html("p", { class: "faint" }, finding.file && `${finding.file}:${finding.line}`,
      chain.length > 0 && [" in ", links(chain, " \u2192 ")]),
    lines.length > 0 && html("pre", {}, lines),
    finding.why && html("p", {}, finding.why),
    finding.advice && html("p", {}, finding.advice));
}

function someCards(findings) {
  const rest = findings.slice(FINDINGS_AT_ONCE);
  const more = html("button", {}, `Show more (${rest.length} left)`);
  more.onclick = () => more.replaceWith(someCards(rest));
  return html("div", {}, findings.slice(0, FINDINGS_AT_ONCE).map(findingCard), rest.length && more);
}

function findingList(findings) {
  const codes = [...new Set(findings.map((finding) => finding.code))].sort();
  const having = (code) => findings.filter((finding) => !code || finding.code === code);
  const choice = html("select", { "aria-label": "Code" }, ["", ...codes].map((code) =>
    html("option", { value: code }, `${code || "all codes"} (${having(code).length})`)));
  const list = html("div", {}, findings.length ? someCards(findings) : "None.");
  choice.onchange = () => list.replaceChildren(someCards(having(choice.value)));
  return [html("h2", {}, "Findings"), codes.length > 1 && choice, list];
}

function variableTable({ reads, writes, active }) {
  const facts = [["Read", reads], ["Written", writes], ["Active", active]];
  if (!hasActivity) facts.pop();
  const sets = facts.map(([, names]) => new Set(names));
  const rows = [...new Set([...reads, ...writes, ...active])].map((name) =>
    html("tr", { class: sets[2]?.has(name) ? "active" : "" }, html("td", {}, name),
      sets.map((set) => html("td", {}, set.has(name) && "yes"))));
  const titles = ["Variable", ...facts.map(([title]) => title)].map((t) => html("th", {}, t));
  return [
    html("h2", {}, "Inputs, outputs and activity"),
    rows.length ? html("table", {}, html("tr", {}, titles), rows) : "None.",
  ];
}

function routineView(routine) {
  const listed = (title, names) => names.length > 0 && html("p", {}, title, links(names, ", "));
  return [
    html("h1", {}, routine.name),
    html("p", { class: "faint" }, routine.file ? `${routine.file}:${routine.line}` : "No source"),
    listed("Called by ", routine.callers),
    listed("Calls ", routine.calls),
    callGraph([routine.name], routine.name),
    routine.file && [findingList(routine.findings), variableTable(routine)],
  ];
}

function overview() {
  const tops = [...routines.values()].filter((r) => !r.callers.length).map((r) => r.name);
  const starts = routines.has(report.head) ? [report.head] : [...tops, ...routines.keys()];
  return [
    html("h1", {}, report.head ? `From ${report.head}` : "All routines"),
    html("p", { class: "faint" }, report.summary),
    callGraph(starts, report.head),
    findingList(report.diagnostics),
  ];
}

function showView() {
  const routine = routines.get(decodeURIComponent(location.hash.slice(1)));
  const view = document.getElementById("view");
  view.replaceChildren(html("div", {}, routine ? routineView(routine) : overview()));
  view.scrollTop = 0;
}

function showRoutines() {
  const wanted = document.getElementById("filter").value.trim().toUpperCase();
  const items = [...routines.values()].filter((r) => r.name.includes(wanted)).map((r) =>
    html("li", { class: gravest(r) }, link(r.name),
      r.findings.length && html("b", { title: "Findings" }, String(r.findings.length))));
  const list = document.getElementById("routines");
  list.replaceChildren();
  filled(list, {}, items);
}

addEventListener("hashchange", showView);
document.getElementById("filter").addEventListener("input", showRoutines);
showRoutines();
showView();
