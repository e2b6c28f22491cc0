// What the reader has chosen. It is kept in the address alone, so Back, a reload and a link agree.

const MOST_OPTIONS = 400; // of each length of period
const DEFAULTS = { from: 0, to: END, side: "new", resource: 0, user: "", queue: "", at: "" };
const controls = document.getElementById("controls").elements;

let view = DEFAULTS;
let found;

function address(chosen) {
  const differing = Object.entries(chosen).filter(([key, value]) => value != DEFAULTS[key]);
  return `#${new URLSearchParams(differing)}`;
}

const go = (change) => void (location.hash = address({ ...view, ...change }));

function fromAddress() {
  const given = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const nearest = (time) => times.reduce((best, x) => (Math.abs(x - time) < Math.abs(best - time) ? x : best));
  const [from, to] = ["from", "to"].map((key) => nearest(Number(given[key] ?? DEFAULTS[key])));
  return {
    ...DEFAULTS,
    ...(from < to && { from, to }),
    side: given.side == "old" ? "old" : "new",
    resource: data.units[Number(given.resource)] ? Number(given.resource) : 0,
    user: given.user ?? "",
    queue: given.queue ?? "",
    at: given.at ?? "",
  };
}

function fill(part) {
  document.querySelector(`[data-part=${part}]`)?.replaceChildren(...PARTS[part](found));
}

function showControls() {
  const option = (text, { from, to }) => el("option", { value: `${from} ${to}` }, text);
  const groups = data.periods
    .filter(([size]) => END > size && END / size <= MOST_OPTIONS)
    .slice(0, 2)
    .map(([size, noun]) =>
      el("optgroup", { label: `By ${noun}` }, divided(DEFAULTS, size).map((x) => option(`The ${noun} from ${moment(x.from, size)}`, x))),
    );
  const [value, words] = [`${view.from} ${view.to}`, `${moment(view.from)} to ${moment(view.to)}`];
  controls.period.replaceChildren(option("The whole run", DEFAULTS), ...groups);
  if (![...controls.period.options].some((each) => each.value == value)) controls.period.prepend(option(words, view));
  controls.period.value = value;
  controls.whole.hidden = found.isWhole;
  const party = view.user || view.queue;
  controls.everyone.hidden = !party;
  controls.everyone.textContent = `Only ${party} ×`;
  for (const name of ["side", "resource"]) if (controls[name]) controls[name].value = view[name];
  const lists = party ? ` Applications are listed only for ${party}.` : "";
  document.getElementById("chosen").textContent = `From ${words}${data.epoch == null ? "" : " UTC"}.${lists}`;
}

function show() {
  const { at, ...chosen } = fromAddress();
  view = { ...chosen, at: "" };
  found = study(view);
  showControls();
  for (const { dataset } of document.querySelectorAll("[data-part]")) fill(dataset.part);
  document.getElementById("obstacles")?.toggleAttribute("hidden", view.to < END);
  drawAll(found);
  document.getElementById(at)?.scrollIntoView();
  document.body.removeAttribute("aria-busy");
}

document.addEventListener("change", ({ target: { name, value } }) => {
  const [from, to] = value.split(" ");
  go(name == "period" ? { from, to } : { [name]: value });
});
controls.whole.onclick = () => go({ from: 0, to: END });
controls.everyone.onclick = () => go({ user: "", queue: "" });
for (const entry of document.querySelectorAll("nav a")) {
  entry.onclick = () => (document.querySelector(entry.hash).scrollIntoView(), false); // the view stays
}

let width = document.body.clientWidth;
// A phone's toolbar changes the height at every scroll.
addEventListener("resize", () => width != (width = document.body.clientWidth) && drawAll(found));
matchMedia("(prefers-color-scheme: dark)").addEventListener("change", () => drawAll(found));
// Charts are pixels, so they are drawn again at the width and in the colours of paper.
for (const event of ["beforeprint", "afterprint"]) {
  addEventListener(event, () => {
    document.documentElement.classList.toggle("paper", event == "beforeprint");
    drawAll(found);
  });
}
addEventListener("hashchange", show);
addEventListener("pageshow", showControls); // after the browser has put back what the form once had
show();
