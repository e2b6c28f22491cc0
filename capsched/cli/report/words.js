// The page's data, and how its figures are written. The scripts are joined into one module.

const bytes = Uint8Array.from(atob(document.getElementById("data").textContent), (char) => char.charCodeAt(0));
const data = await new Response(new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"))).json();
const { times, texts, jobs, runs } = data;
const END = times.at(-1);
const DAY = 86400;
const SPANS = [[DAY, "d"], [3600, "h"], [60, "m"], [1, "s"]];
const DAYS = "Sun Mon Tue Wed Thu Fri Sat".split(" ");
const MONTHS = "Jan Feb Mar Apr May Jun Jul Aug Sep Oct Nov Dec".split(" ");

const sum = (values) => values.reduce((total, value) => total + value, 0);
const highest = (values) => values.reduce((most, value) => Math.max(most, value ?? 0), 0);
const count = (value) => value.toLocaleString("en");
const figure = (value) => value.toLocaleString("en", value < 999.5 ? { maximumSignificantDigits: 3 } : { maximumFractionDigits: 0 });
const percent = (part, whole) => `${Math.round((100 * part) / (whole || 1))}%`;
const singular = (unit) => unit.replace(/^vcores$/, "vcore");
const amount = (value, { unit } = data.units[0]) => `${figure(value)} ${value == 1 ? singular(unit) : unit}`;

// Of the main resource, from its unit × seconds. No line may break at the hyphen.
function work(value) {
  const unit = `${singular(data.units[0].unit)}\u2011`;
  return !value ? "0" : value < 360 ? `${figure(value)} ${unit}s` : `${figure(value / 3600)} ${unit}h`;
}

// The two largest units, as in 3d4h.
function span(seconds) {
  if (seconds < 60) return `${figure(seconds)}s`;
  const whole = Math.round(seconds);
  if (whole >= 1000 * DAY) return `${count(Math.floor(whole / DAY))}d`;
  const [[large, major], [small, minor]] = SPANS.slice(SPANS.findIndex(([size]) => whole >= size));
  const rest = Math.floor((whole % large) / small);
  return `${Math.floor(whole / large)}${major}${rest ? rest + minor : ""}`;
}

// Dates are in UTC, which is how a history's own are read if they name no zone.
function calendar(time) {
  const date = new Date(Math.round(data.epoch + time) * 1000);
  const clock = date.toISOString().slice(-13, -5).replace(/:00$/, "");
  const day = `${date.getUTCDate()} ${MONTHS[date.getUTCMonth()]}`;
  return { clock, day, date: `${DAYS[date.getUTCDay()]} ${day} ${date.getUTCFullYear()}` };
}

// A time of the run, to the day if that is as fine as `step`.
function moment(time, step = 0) {
  if (data.epoch == null) {
    let rest = time;
    const parts = SPANS.map(([size, unit]) => {
      const whole = size > 1 ? Math.floor(rest / size) : Math.round(rest * 10) / 10;
      rest -= whole * size;
      return whole ? whole + unit : "";
    });
    return parts.join("") || "0s";
  }
  const { clock, date } = calendar(time);
  return step >= DAY ? date : `${date} ${clock}`;
}

// An element. Texts are only ever added as text, so no name can become markup.
function el(tag, attributes, ...children) {
  const element = document.createElement(tag);
  for (const [name, value] of Object.entries(attributes)) if (value != null) element.setAttribute(name, value);
  element.append(...children.flat().filter((child) => child != null));
  return element;
}
