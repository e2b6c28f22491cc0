// Draws a uPlot chart into each <figure data-chart>. The data holds no names, only figures.
"use strict";

const { times, units, runs } = JSON.parse(document.getElementById("charts").textContent);
const SPANS = [[86400, "d"], [3600, "h"], [60, "m"], [1, "s"]];
const TIME_TICKS = [
  ...[0.1, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 5, 10, 20, 30, 60, 100, 200, 500, 1e3, 1e4, 1e5].map((days) => days * 86400),
];
const figure = (value) => value.toLocaleString("en", { maximumSignificantDigits: value < 1000 ? 3 : 4 });
const tick = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const highest = (...series) => Math.max(0, ...series.flat());

let plots = [];
let zoom = { min: 0, max: times.at(-1) };

// The two largest units, as in 3d4h.
function span(seconds) {
  if (seconds < 60) return `${figure(seconds)}s`;
  const first = SPANS.findIndex(([size]) => seconds >= size);
  const [[large, major], [small, minor]] = SPANS.slice(first);
  const rest = Math.floor((seconds % large) / small);
  return `${Math.floor(seconds / large)}${major}${rest ? rest + minor : ""}`;
}

function fromSteps(steps) {
  let value = null;
  return times.slice(1).map((_, index) => (value = index in steps ? steps[index] : value));
}

// The old run is a faint shape behind the new one's line.
const fade = (side) => (side < runs.length - 1 ? "55" : "");
const area = (values, side) =>
  fade(side)
    ? { values, width: 0, fill: colour("before") + "77" }
    : { values, stroke: colour("used"), fill: side ? null : colour("used") + "30" };
const both = (series, read) =>
  [...new Set(series.map((values) => (read(values) == null ? "-" : figure(read(values)))))].join(" → ");

// Each kind of chart gives its series, the top of its scale, and its caption at rest or at a time.
const CHARTS = {
  use(index) {
    const resource = document.querySelector("[name=resource]:checked")?.value ?? 0;
    const sides = runs.map((run) => run.use[index][resource]);
    const [used, capacity, maximum] = [
      sides.map((side) => side.used),
      sides.map((side) => fromSteps(side.capacity)),
      sides.map((side) => fromSteps(side.maximum)),
    ];
    const limit = (name, dash) => (values, side) => ({ values, dash, stroke: colour(name) + fade(side) });
    const needed = highest(...used, ...capacity);
    return {
      series: [
        ...used.map(area),
        ...maximum.map(limit("maximum", [2, 3])),
        ...capacity.map(limit("capacity", [6, 4])),
      ],
      // A maximum far above all else would flatten the chart; the caption still has it.
      top: highest(...maximum) <= 4 * needed ? highest(needed, ...maximum) : needed,
      caption(at) {
        const read = at == null ? highest : (values) => values[at];
        const limits = `capacity ${both(capacity, read)}, maximum ${both(maximum, read)}`;
        return `${at == null ? "peak " : ""}${both(used, read)} ${units[resource]}; ${limits}`;
      },
    };
  },

  waiting(index) {
    const stack = (run) => {
      let sums = [];
      return Object.entries(run.waiting).map(([reason, values]) => {
        sums = values.map((value, at) => value + (sums[at] ?? 0));
        return { values: sums, width: 0, fill: colour(reason) };
      });
    };
    const layers = stack(runs[index]).reverse(); // the tallest is painted first
    const parts = (at) =>
      Object.entries(runs[index].waiting)
        .filter(([, values]) => values[at])
        .map(([reason, values]) => `${figure(values[at])} ${reason}`);
    return {
      series: layers,
      top: highest(...runs.map((run) => stack(run).at(-1).values)),
      caption: (at) =>
        at == null ? `peak ${figure(highest(layers[0].values))}` : parts(at).join(", ") || "none",
    };
  },

  stranded(index) {
    const sides = runs.map((run) => run.stranded[index]);
    return {
      series: sides.map(area),
      top: highest(...sides),
      caption: (at) => (at == null ? "" : both(sides, (values) => values[at])),
    };
  },

  evictions(index) {
    const values = runs[index].evictions;
    return {
      series: [{ values, width: 0, fill: colour("evicted") }],
      top: highest(...runs.map((run) => run.evictions)),
      caption: (at) =>
        at == null ? `${values.reduce((a, b) => a + b, 0).toLocaleString("en")} in all` : `${values[at] ?? 0}`,
    };
  },
};

function draw(element, width) {
  const { series, top, caption } = CHARTS[element.dataset.chart](element.dataset.index);
  const output = element.querySelector("output");
  const rule = { stroke: colour("rule"), width: 1 };
  const axis = { stroke: colour("faint"), font: "11px system-ui, sans-serif", grid: rule, ticks: { show: false } };
  const options = {
    width,
    height: 150,
    padding: [8, 22, 0, 0],
    legend: { show: false },
    cursor: {
      y: false,
      points: { show: false },
      sync: { key: "time" },
      // The interval under the cursor, rather than the nearest bound.
      dataIdx: (plot, _series, nearest, time) => Math.max(0, nearest - (times[nearest] > time)),
    },
    scales: { x: { time: false, ...zoom }, y: { range: [0, (top || 1) * 1.05] } },
    axes: [
      { ...axis, size: 24, space: 60, incrs: TIME_TICKS, values: (_, ticks) => ticks.map(span) },
      { ...axis, size: 42, space: 28, values: (_, ticks) => ticks.map(tick) },
    ],
    series: [
      {},
      ...series.map(({ values, ...look }) => ({
        width: 1.25,
        points: { show: false },
        paths: uPlot.paths.stepped({ align: 1 }),
        ...look,
      })),
    ],
    hooks: {
      setScale: [(plot) => (zoom = { min: plot.scales.x.min, max: plot.scales.x.max })],
      setCursor: [
        ({ cursor }) => {
          const at = cursor.idx == null ? null : Math.min(cursor.idxs[1], times.length - 2);
          output.textContent = at == null ? caption(null) : `${span(times[at])}: ${caption(at)}`;
        },
      ],
    },
  };
  output.textContent = caption(null);
  // A step needs a point at each end, so the last value is given twice.
  const columns = series.map(({ values }) => times.map((_, at) => values[Math.min(at, times.length - 2)]));
  return new uPlot(options, [times, ...columns], element);
}

function drawAll() {
  const scrolled = scrollY; // the page is shorter for a moment
  plots.forEach((plot) => plot.destroy());
  const elements = [...document.querySelectorAll("[data-chart]")];
  const widths = elements.map((element) => element.clientWidth);
  plots = elements.map((element, index) => draw(element, widths[index]));
  scrollTo(scrollX, scrolled);
}

drawAll();
addEventListener("resize", drawAll);
document.addEventListener("change", drawAll);
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", drawAll);
