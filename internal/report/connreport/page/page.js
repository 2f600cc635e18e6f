"use strict";
// The data is html.go's pageData. All text from it goes in as text nodes, never as markup.
const data = JSON.parse(document.getElementById("data").textContent);
const $ = id => document.getElementById(id);
const text = index => data.texts[index];
const SERVER = 1, MESSAGE = 2, LOST = 4, BAD = 8, INFERRED = 16;
const ROW_HEIGHT = 26, LINE_HEIGHT = 13;
const phaseIndex = name => data.phases.findIndex(p => p[0] === name);
const HANDSHAKE = phaseIndex("handshake"), FAILURE = phaseIndex("failure");

const all = data.connections;
all.forEach(c => {
  c.took = c.phases[HANDSHAKE] ?? c.phases[FAILURE];
  c.span = Math.max(0, c.ladder.at(-1)?.[0] ?? 0);
  c.haystack = [c.client, ...[c.server, c.outcome, c.cause, c.ended, c.programs].map(text)].join(" ").toLowerCase();
});
const state = { outcome: null, group: null, range: null, sort: null, descending: false, selected: all[0] };
let visible = all;

function fill(node, attributes, children) {
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node[name] = value;
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}
const html = (tag, attributes, ...children) => fill(document.createElement(tag), attributes, children);
const svg = (tag, attributes, ...children) => fill(document.createElementNS("http://www.w3.org/2000/svg", tag), attributes, children);
const count = n => n.toLocaleString("en");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;

function duration(micros) {
  if (micros == null) return "–";
  const [value, unit] = micros < 999.5 ? [micros, "µs"] : micros < 999500 ? [micros / 1e3, "ms"] : [micros / 1e6, "s"];
  return `${value >= 1000 ? Math.round(value) : Number(value.toPrecision(3))} ${unit}`;
}

function groupBy(key) {
  const groups = new Map();
  for (const c of all) groups.has(key(c)) ? groups.get(key(c)).push(c) : groups.set(key(c), [c]);
  return [...groups];
}

function toggle(name, value, attributes, ...children) {
  const onclick = () => { state[name] = state[name] === value ? null : value; refresh(); };
  return html("button", { ...attributes, "data-toggles": name, "data-value": value, onclick }, ...children);
}

function drawSummary() {
  document.title = $("title").textContent = plural(all.length, "RDMA connection");
  const files = data.files.map(f => `${f.name} (${f.format}, ${plural(f.events, "event")})`);
  $("files").append(files.length <= 2 ? files.join(" · ") :
    html("details", {}, html("summary", {}, plural(files.length, "file")), html("ul", {}, ...files.map(f => html("li", {}, f)))));
  $("warnings").append(...data.warnings.map(w => html("p", { class: "warning" }, w)));
  for (const [outcome, members] of groupBy(c => c.outcome)) {
    const severity = text(outcome) === "established" ? 2 : members[0].severity;
    $("outcomes").append(toggle("outcome", outcome, { class: `severity${severity}` }, html("b", {}, count(members.length)), text(outcome)));
  }
  for (const [group, members] of groupBy(c => c.group)) {
    const first = members[0], oneServer = members.every(c => c.server === first.server);
    $("causes").append(toggle("group", group, { class: `severity${first.severity}` },
      html("b", {}, count(members.length)), html("span", { class: "toned" }, text(first.outcome)),
      html("span", {}, text(first.cause)), html("span", { class: "muted" }, oneServer ? text(first.server) : "")));
  }
  $("causes").hidden = all.length === 0;
  $("phase").append(html("option", { value: "" }, "handshake or failure"));
  data.phases.forEach(([name, meaning], i) => {
    if (all.some(c => c.phases[i] != null)) $("phase").append(html("option", { value: i, title: meaning }, name));
  });
  const widest = all.reduce((n, c) => Math.max(n, c.client.length, text(c.server).length), 8);
  $("table").style.setProperty("--address", `${widest * 7.3}px`);
}

// The list. Only the rows in sight exist.

const columns = [
  ["ID", c => c.id, c => (c.inferred ? "~" : "") + c.id],
  ["Start", c => c.start, c => c.start == null ? "–" : (c.start / 1e6).toFixed(3) + " s"],
  ["Client", c => c.client], ["Server", c => text(c.server)], ["Outcome", c => text(c.outcome)],
  ["Took", c => c.took, c => duration(c.took)], ["Retries", c => c.retries, c => String(c.retries ?? "?")],
  ["Ended", c => text(c.ended)],
];

function drawColumns() {
  $("columns").replaceChildren(...columns.map(([name], i) => html("button", {
    "aria-pressed": state.sort === i,
    onclick() { state.descending = state.sort === i && !state.descending; state.sort = i; refresh(); },
  }, name + (state.sort !== i ? "" : state.descending ? " ↓" : " ↑"))));
}

function drawRows() {
  $("rows").style.height = `${visible.length * ROW_HEIGHT}px`;
  const first = Math.floor($("scroller").scrollTop / ROW_HEIGHT), most = Math.ceil(Math.max(innerHeight, 300) / ROW_HEIGHT);
  $("rows").replaceChildren(...visible.slice(first, first + most).map((c, i) => html("div", {
    class: `row severity${c.severity}`, style: `top:${(first + i) * ROW_HEIGHT}px`, role: "option",
    "aria-selected": c === state.selected, onclick: () => select(c),
  }, ...columns.map(([name, value, show = value]) => html("span", name === "Outcome" ? { class: "toned" } : { title: show(c) }, show(c))))));
}

function matcher() {
  const words = $("filter").value.toLowerCase().split(/\s+/).filter(Boolean);
  return c => (state.outcome === null || c.outcome === state.outcome) && (state.group === null || c.group === state.group) &&
    (!state.range || c.start != null && c.start <= state.range[1] && c.start + c.span >= state.range[0]) &&
    words.every(word => word[0] === "#" ? word === `#${c.id}` : c.haystack.includes(word));
}

function refresh() {
  visible = all.filter(matcher());
  if (state.sort !== null) {
    const key = columns[state.sort][1], sign = state.descending ? -1 : 1;
    visible.sort((a, b) => (key(a) == null) - (key(b) == null) || sign * (key(a) < key(b) ? -1 : key(a) > key(b) ? 1 : 0));
  }
  for (const button of document.querySelectorAll("[data-toggles]")) {
    button.setAttribute("aria-pressed", String(state[button.dataset.toggles]) === button.dataset.value);
  }
  $("shown").textContent = `${count(visible.length)} of ${count(all.length)}`;
  $("reset").hidden = visible.length === all.length && !state.range;
  $("scroller").scrollTop = 0;
  drawColumns();
  select(visible.includes(state.selected) ? state.selected : visible[0]);
}

function select(c) {
  state.selected = c;
  drawRows();
  drawDetail(c);
  drawPlots();
}

function reveal(c) {
  const scroller = $("scroller"), top = visible.indexOf(c) * ROW_HEIGHT;
  scroller.scrollTop = Math.min(top, Math.max(scroller.scrollTop, top + ROW_HEIGHT - scroller.clientHeight));
  select(c);
}

// The selected connection.

function drawDetail(c) {
  if (!c) return $("detail").replaceChildren(html("p", { class: "muted" }, "No connection to show."));
  const list = (title, items) => items ? [html("h3", {}, title), html("ul", {}, ...items.map(i => html("li", {}, text(i))))] : [];
  const pairs = (title, rows) => rows.length === 0 ? [] :
    [html("h3", {}, title), html("dl", {}, ...rows.flatMap(([name, ...value]) => [html("dt", {}, name), html("dd", {}, ...value)]))];
  const cause = text(c.cause);
  $("detail").className = `severity${c.severity}`;
  $("detail").replaceChildren(
    html("h2", {}, `Connection ${c.id}`, html("span", { class: "toned" }, text(c.outcome)), html("span", { class: "muted" }, c.inferred ? "partly inferred" : "")),
    html("p", {}, cause[0].toUpperCase() + cause.slice(1) + "."),
    ...list("Evidence", c.evidence), ...list("What to try", c.advice), html("h3", {}, "Ladder"), ladder(c),
    ...pairs("Steps", data.phases.flatMap(([name, meaning], i) =>
      c.phases[i] == null ? [] : [[name, duration(c.phases[i]) + " ", html("span", { class: "muted" }, meaning)]])),
    ...pairs("Details", c.facts.map(fact => fact.map(text))));
}

function ladder(c) {
  const CHARACTER = 6.7, TIME = 66, STEP = 20, LONG_WAIT = 1e6;
  const widest = flags => Math.max(0, ...c.ladder.filter(r => (r[2] & (SERVER | MESSAGE)) === flags)
    .flatMap(r => flags & MESSAGE ? [text(r[1])] : wrapped(text(r[1]))).map(line => line.length)) * CHARACTER;
  const names = [c.client, text(c.server)];
  const left = TIME + 18 + Math.max(widest(0), names[0].length * CHARACTER / 2 - 40, 60);
  const right = left + Math.max(170, widest(MESSAGE) + 20, widest(MESSAGE | SERVER) + 20, (names[0].length + names[1].length) * CHARACTER / 2 + 16);
  const width = Math.max(510, right + 14 + Math.max(widest(SERVER), names[1].length * CHARACTER / 2));
  const waits = [], rungs = [];
  let y = 34, before = 0;
  for (const [at, label, flags] of c.ladder) {
    if (at - before >= LONG_WAIT) {
      waits.push(svg("rect", { class: "gap", x: 0, y: y + 8, width, height: 15, rx: 3 }),
        svg("text", { class: "note", x: (left + right) / 2, y: y + 19, "text-anchor": "middle" }, `${duration(at - before)} later`));
      y += STEP;
    }
    before = at;
    y += flags & MESSAGE ? STEP + 5 : STEP - 2;
    const [from, to] = flags & SERVER ? [right, left] : [left, right];
    const time = svg("text", { class: "time", x: TIME, y: y + 4, "text-anchor": "end" }, at < 0 ? "" : (at / 1e6).toFixed(at < 1e8 ? 6 : 3));
    rungs.push(svg("g", { class: `rung ${flags & BAD ? "bad" : ""} ${flags & INFERRED ? "inferred" : ""}` }, time,
      ...(flags & MESSAGE ? arrow(from, to, y, text(label), flags & LOST) : note(from, Math.sign(from - to), y, text(label)))));
    if (!(flags & MESSAGE)) y += (wrapped(text(label)).length - 1) * LINE_HEIGHT;
  }
  const rails = [left, right].flatMap((x, i) => [
    svg("text", { class: "note", x, y: 11, "text-anchor": "middle" }, i ? "server" : "client"),
    svg("text", { class: "name", x, y: 25, "text-anchor": "middle" }, names[i]),
    svg("line", { class: "rail", x1: x, x2: x, y1: 33, y2: y + 12 })]);
  return svg("svg", { id: "ladder", viewBox: `0 0 ${width} ${y + 16}`, role: "img", "aria-label": "The messages between client and server" },
    ...waits, ...rails, ...rungs);
}

function arrow(from, to, y, label, lost) {
  const way = Math.sign(to - from), tip = lost ? from + (to - from) * 0.88 : to - 2 * way;
  return [
    svg("path", { class: "shaft", d: `M${from} ${y}H${tip}` }),
    svg("path", { d: lost ? `M${tip - 4} ${y - 4}l8 8m0 -8l-8 8` : `M${tip - 7 * way} ${y - 4}L${tip} ${y}l${-7 * way} 4` }),
    svg("text", { x: (from + to) / 2, y: y - 6, "text-anchor": "middle" }, label)];
}

const wrapped = label => label.match(/\S.{0,19}(?= |$)|\S+/g);

function note(x, outward, y, label) {
  return [svg("circle", { cx: x, cy: y, r: 3 }), ...wrapped(label).map((line, i) =>
    svg("text", { x: x + 9 * outward, y: y + 4 + i * LINE_HEIGHT, "text-anchor": outward > 0 ? "start" : "end" }, line))];
}

// The plots. Both have time along the bottom, and remember where they drew each connection.

const MARGIN = { left: 50, right: 12, top: 16, bottom: 20 };
const plots = { timeline: {}, latency: {} };

function beginPlot(id, [from, to]) {
  const canvas = $(id), width = canvas.clientWidth, height = canvas.clientHeight, style = getComputedStyle(canvas);
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  const pen = canvas.getContext("2d"), inner = width - MARGIN.left - MARGIN.right;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const colour = name => style.getPropertyValue(`--${name}`);
  const plot = Object.assign(plots[id], {
    pen, width, colour, marks: [], top: MARGIN.top, bottom: height - MARGIN.bottom, tones: ["failure", "trouble", "fine"].map(colour),
    x: time => MARGIN.left + Math.min(1, Math.max(0, (time - from) / (to - from))) * inner,
    timeAt: x => from + (x - MARGIN.left) / inner * (to - from),
    label(string, x, y, align) { pen.fillStyle = colour("muted"); pen.textAlign = align; pen.fillText(string, x, y); },
    rule(x, y, w, h) { pen.fillStyle = colour("line"); pen.fillRect(Math.round(x), Math.round(y), w, h); },
  });
  const rough = (to - from) / Math.max(2, inner / 70), power = 10 ** Math.floor(Math.log10(rough));
  const step = power * [1, 2, 5, 10].find(n => n * power >= rough), decimals = Math.max(0, 6 - Math.floor(Math.log10(step)));
  for (let time = Math.max(0, Math.ceil(from / step)) * step; time <= to; time += step) {
    plot.rule(plot.x(time), plot.top, 1, plot.bottom - plot.top);
    plot.label(`${(time / 1e6).toFixed(decimals)} s`, plot.x(time), height - 5, "center");
  }
  return plot;
}

// paint draws the worst last, so that one failure shows among thousands of successes.
function paint(plot, whenEmpty) {
  const { pen, marks } = plot;
  if (marks.length === 0) plot.label(whenEmpty, plot.width / 2, (plot.top + plot.bottom) / 2, "center");
  for (const severity of [2, 1, 0]) {
    pen.fillStyle = plot.tones[severity];
    pen.globalAlpha = severity === 2 && marks.length > 500 ? 0.45 : 1;
    for (const m of marks) if (m.c.severity === severity) pen.fillRect(m.x, m.y, m.w, m.h);
  }
  const m = marks.find(m => m.c === state.selected);
  pen.strokeStyle = plot.colour("accent");
  pen.lineWidth = 2;
  if (m) pen.strokeRect(m.x - 3, m.y - 3, m.w + 6, m.h + 6);
}

function drawTimeline(timed, range) {
  const plot = beginPlot("timeline", range), lane = Math.min(22, (plot.bottom - plot.top) / timed.length);
  const labelEvery = Math.ceil(18 / lane);
  timed.forEach((c, i) => {
    const x = plot.x(c.start), h = Math.max(c.severity < 2 ? 3 : 1, lane * 0.6), y = plot.top + (i + 0.5) * lane;
    plot.marks.push({ c, x, y: y - h / 2, w: Math.max(3, plot.x(c.start + c.span) - x), h });
    if (i % labelEvery === 0) plot.label(`#${c.id}`, MARGIN.left - 7, y + 4, "right");
  });
  paint(plot, visible.length ? "The trace has no times." : "");
}

function drawLatency(timed, range) {
  const plot = beginPlot("latency", range), phase = $("phase").value, valueOf = c => phase === "" ? c.took : c.phases[phase];
  const measured = timed.filter(c => valueOf(c) != null), values = Float64Array.from(measured, valueOf).sort();
  const rank = percent => duration(values[Math.ceil(values.length * percent / 100) - 1]);
  if (values.length) plot.label(`p50 ${rank(50)} · p90 ${rank(90)} · p99 ${rank(99)}`, plot.width - MARGIN.right, 10, "right");
  const decade = micros => Math.log10(Math.max(1, micros));
  const low = Math.floor(decade(values[0])), high = Math.max(low + 1, Math.ceil(decade(values.at(-1))));
  const y = level => plot.bottom - (level - low) / (high - low) * (plot.bottom - plot.top);
  for (let level = low; level <= high; level++) {
    plot.rule(MARGIN.left, y(level), plot.width - MARGIN.left - MARGIN.right, 1);
    plot.label(duration(10 ** level), MARGIN.left - 7, y(level) + 4, "right");
  }
  for (const c of measured) {
    const size = measured.length < 200 ? 7 : c.severity < 2 ? 4 : 2;
    plot.marks.push({ c, x: plot.x(c.start) - size / 2, y: y(decade(valueOf(c))) - size / 2, w: size, h: size, value: valueOf(c) });
  }
  paint(plot, visible.length ? "The trace does not show this step." : "");
}

function drawPlots() {
  const timed = visible.filter(c => c.start != null).sort((a, b) => a.start - b.start);
  const from = timed[0]?.start ?? 0, to = timed.reduce((end, c) => Math.max(end, c.start + c.span), from + 1000);
  const margin = (to - from) * 0.02, range = state.range ?? [from - margin, to + margin];
  drawTimeline(timed, range);
  drawLatency(timed, range);
}

function nearest(plot, { offsetX: x, offsetY: y }) {
  let best, bestDistance = 12;
  for (const m of plot.marks) {
    const distance = Math.hypot(Math.max(m.x - x, 0, x - m.x - m.w), Math.max(m.y - y, 0, y - m.y - m.h)) + m.c.severity;
    if (distance < bestDistance) [best, bestDistance] = [m, distance];
  }
  return best;
}

function follow(canvas, plot) {
  const SHORTEST_DRAG = 5, NARROWEST = 10;
  let dragFrom = null;
  const dragging = e => dragFrom !== null && Math.abs(e.offsetX - dragFrom) > SHORTEST_DRAG;
  canvas.onpointerdown = e => { dragFrom = e.offsetX; canvas.setPointerCapture(e.pointerId); };
  canvas.onpointerleave = () => { $("tip").hidden = true; };
  canvas.onpointermove = e => {
    const m = dragging(e) ? null : nearest(plot, e);
    $("tip").hidden = !m;
    if (m) {
      $("tip").textContent = `#${m.c.id} ${text(m.c.outcome)}, ${duration(m.value ?? m.c.took)}\n${m.c.client} → ${text(m.c.server)}`;
      $("tip").style.cssText = `left:${Math.min(e.clientX + 12, innerWidth - $("tip").offsetWidth - 20)}px;top:${e.clientY + 14}px`;
    } else if (dragging(e)) {
      drawPlots();
      plot.pen.fillStyle = plot.colour("accent") + "33";
      plot.pen.fillRect(dragFrom, plot.top, e.offsetX - dragFrom, plot.bottom - plot.top);
    }
  };
  canvas.onpointerup = e => {
    if (dragging(e)) {
      const [from, to] = [dragFrom, e.offsetX].map(plot.timeAt).sort((a, b) => a - b);
      state.range = [from, Math.max(to, from + NARROWEST)];
      refresh();
    } else if (nearest(plot, e)) {
      reveal(nearest(plot, e).c);
    }
    dragFrom = null;
  };
}

for (const [id, plot] of Object.entries(plots)) follow($(id), plot);
$("filter").oninput = refresh;
$("phase").onchange = onresize = matchMedia("(prefers-color-scheme: dark)").onchange = drawPlots;
$("scroller").onscroll = drawRows;
$("scroller").onkeydown = e => {
  const next = visible[visible.indexOf(state.selected) + { ArrowDown: 1, ArrowUp: -1 }[e.key]];
  if (next) { e.preventDefault(); reveal(next); }
};
$("reset").onclick = () => {
  $("filter").value = "";
  Object.assign(state, { outcome: null, group: null, range: null });
  refresh();
};
drawSummary();
refresh();
