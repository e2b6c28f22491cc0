// Draws a uPlot chart of the period into each <figure data-chart>.

const TIME_TICKS = [
  ...[0.1, 0.5, 1, 2, 5, 10, 15, 30],
  ...[1, 2, 5, 10, 15, 30].map((minutes) => minutes * 60),
  ...[1, 2, 3, 6, 12].map((hours) => hours * 3600),
  ...[1, 2, 7, 14, 28, 56, 112, 364, 3640, 36400, 364000].map((days) => days * DAY),
];
const BAR_PIXELS = 4; // so that one burst in a year can be seen
const tick = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 }).format;
const colour = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();

let plots = [];

// The old run is a faint shape behind the new one's line.
const fade = (side) => (side < runs.length - 1 ? "55" : "");
const area = (values, side) =>
  fade(side)
    ? { values, width: 0, fill: colour("before") + "77" }
    : { values, stroke: colour("used"), fill: side ? null : colour("used") + "44" };
const both = (series, read) =>
  [...new Set(series.map((values) => (read(values) == null ? "-" : figure(read(values)))))].join(" → ");
const intervals = (period) => [...during(times.slice(0, -1), period), period.to];

function bins({ from, to }, pixels) {
  const number = Math.max(1, Math.floor(pixels / BAR_PIXELS));
  return Array.from({ length: number + 1 }, (_, index) => from + ((to - from) * index) / number);
}

// Each kind of chart gives its bounds, its series, the top of its scale, and its caption at rest or at a time.
const CHARTS = {
  use(index, period) {
    const sides = runs.map((run) => run.use[index][view.resource]);
    const [mean, peak] = ["mean", "peak"].map((key) => sides.map((side) => during(side[key], period)));
    const [capacity, maximum] = ["capacity", "maximum"].map((key) => sides.map((side) => during(fromSteps(side[key]), period)));
    const limit = (name, dash) => (values, side) => ({ values, dash, stroke: colour(name) + fade(side) });
    const [needed, most] = [highest([peak, capacity].flat(2)), highest(maximum.flat())];
    return {
      bounds: intervals(period),
      series: [
        { values: peak.at(-1), width: 0.75, stroke: colour("used") + "66" },
        ...mean.map(area),
        ...maximum.map(limit("maximum", [2, 3])),
        ...capacity.map(limit("capacity", [6, 4])),
      ],
      // A maximum far above all else would flatten the chart; the caption still has it.
      top: most <= 4 * needed ? Math.max(needed, most) : needed,
      caption(at) {
        const read = at == null ? highest : (values) => values[at];
        const limits = `capacity ${both(capacity, read)}, maximum ${both(maximum, read)}`;
        const use = at == null ? "" : `mean ${both(mean, read)}, `;
        return `${use}peak ${both(peak, read)} ${data.units[view.resource].unit}; ${limits}`;
      },
    };
  },

  waiting(index, period, pixels) {
    const bounds = bins(period, pixels);
    const means = runs.map((run) => {
      const layers = REASONS.map(() => bounds.slice(1).fill(0));
      spread(run, bounds, (at, row, seconds) => {
        layers[reasonIndex.get(run.spells.reason[row])][at] += seconds / (bounds[1] - bounds[0]);
      });
      return layers;
    });
    const stacked = (layers, upTo) => bounds.slice(1).map((_, at) => sum(layers.slice(0, upTo).map((values) => values[at])));
    const parts = (at) => REASONS.flatMap((code, n) => (means[index][n][at] ? `${figure(means[index][n][at])} ${code}` : []));
    const peak = `peak ${count(mostWaiting(runs[index], period))}; the chart shows means`;
    return {
      bounds,
      // The tallest is painted first.
      series: REASONS.map((code, n) => ({ values: stacked(means[index], n + 1), width: 0, fill: colour(code) })).reverse(),
      top: highest(means.flatMap((layers) => stacked(layers))),
      caption: (at) => (at == null ? peak : parts(at).join(", ") || "none"),
    };
  },

  stranded(index, period) {
    const sides = runs.map((run) => during(run.stranded[index].mean, period));
    return {
      bounds: intervals(period),
      series: sides.map(area),
      top: highest(sides.flat()),
      caption: (at) => `${at == null ? "means, in" : both(sides, (values) => values[at])} ${data.stranded[index].unit}`,
    };
  },

  evictions(index, period, pixels) {
    const bounds = bins(period, pixels);
    const counts = period.sides.map(({ evictions, evicted }) => {
      const values = bounds.slice(1).fill(0);
      for (const row of evicted) values[indexAt(bounds, evictions.time[row])] += evictions.count[row];
      return values;
    });
    const top = highest(counts.flat());
    return {
      bounds,
      // One eviction shows beside a thousand.
      series: [{ values: counts[index].map((n) => n && Math.max(n, top / 30)), width: 0, fill: colour("evicted") }],
      top,
      caption: (at) => (at == null ? `${count(sum(counts[index]))} in all` : count(counts[index][at])),
    };
  },
};

function timeAxis({ from, to }, pixels) {
  const step = TIME_TICKS.find((size) => ((to - from) / size) * 70 <= pixels) ?? to - from;
  const isOnTheGrid = (time) => Math.abs(Math.round((time + data.offset) / step) * step - data.offset - time) < 0.05;
  const label = (time) => {
    if (data.epoch == null) return moment(time);
    const { clock, day } = calendar(time);
    return step >= 364 * DAY ? moment(time, DAY).slice(-4) : clock == "00:00" ? day : clock;
  };
  const ticks = divided({ from, to }, step).map((part) => part.from).filter(isOnTheGrid);
  return { size: 24, splits: () => ticks, values: () => ticks.map(label) };
}

function draw(element, period, width) {
  const { bounds, series, top, caption } = CHARTS[element.dataset.chart](element.dataset.index, period, width - 64);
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
      drag: { setScale: false, dist: 5 },
      bind: { dblclick: () => () => go({ from: 0, to: END }) },
      sync: { key: "time", filters: { pub: (kind) => kind == "mousemove" || kind == "mouseleave" } },
    },
    scales: { x: { time: false, range: [period.from, period.to] }, y: { range: [0, (top || 1) * 1.05] } },
    axes: [
      { ...axis, ...timeAxis(period, width - 64) },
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
      setSelect: [
        (plot) => {
          const [from, to] = [0, plot.select.width].map((x) => plot.posToVal(plot.select.left + x, "x"));
          if (to > from) go({ from: times[indexAt(times, from)], to: times[indexAt(times, to) + 1] });
        },
      ],
      setCursor: [
        (plot) => {
          const at = plot.cursor.left >= 0 ? indexAt(bounds, plot.posToVal(plot.cursor.left, "x")) : null;
          output.textContent = at == null ? caption(null) : `${moment(bounds[at])}: ${caption(at)}`;
        },
      ],
    },
  };
  output.textContent = caption(null);
  // A step needs a point at each end, so the last value is given twice.
  const columns = series.map(({ values }) => bounds.map((_, at) => values[Math.min(at, bounds.length - 2)]));
  return new uPlot(options, [bounds, ...columns], element);
}

function drawAll(period) {
  const elements = [...document.querySelectorAll("[data-chart]")];
  const widths = elements.map((element) => element.clientWidth);
  plots.forEach((plot) => plot.destroy());
  plots = elements.map((element, index) => draw(element, period, widths[index]));
}
