// Each <div data-part> from a period's study and the view. A column is [title, cell of a row, class].

const ROWS_AT_FIRST = innerWidth > 860 ? 10 : 5;
const compared = runs.length > 1;
const longer = new Map(); // by part: how many rows the reader has asked for

function table(columns, rows) {
  columns = columns.filter(Boolean);
  const cell = (row, [title, content, kind], index) =>
    el(index ? "td" : "th", { "data-label": index ? title : null, class: kind }, content(row));
  return el(
    "table",
    {},
    el("thead", {}, el("tr", {}, columns.map(([title, , kind]) => el("th", { class: kind }, title)))),
    el("tbody", {}, rows.map((row) => el("tr", {}, columns.map((column, index) => cell(row, column, index))))),
  );
}

// The first of `rows` by `weight`, and a way to see more.
function ranking(part, columns, rows, weight, none) {
  if (!rows.length) return [el("p", {}, none)];
  const most = longer.get(part) ?? ROWS_AT_FIRST;
  const weighed = rows.map((row) => [row, weight(row)]).sort((a, b) => b[1] - a[1]);
  const shown = table(columns, weighed.slice(0, most).map(([row]) => row));
  if (rows.length <= most) return [shown];
  const more = el("button", { type: "button" }, "Show more");
  more.onclick = () => (longer.set(part, most * 4), fill(part));
  return [shown, el("p", { class: "note" }, `The first ${count(most)} of ${count(rows.length)}. `, more)];
}

// One figure, or old → new coloured by whether that is better.
function shift(values, write, lessIsBetter = true) {
  const [before, after] = [values[0], values.at(-1)];
  const [was, now] = [before, after].map((value) => (value == null ? "-" : write(value)));
  if (was == now) return el("span", {}, now);
  const mood = !lessIsBetter || before == null || after == null ? "" : after < before ? "better" : "worse";
  return [el("span", { class: "was" }, `${was} →`), " ", el("span", { class: `now ${mood}` }, now)];
}

const bar = (name, part, whole, side = "width") => el("i", { class: name, style: `${side}:${(100 * part) / (whole || 1)}%` });
const link = (text, change) => el("a", { href: address({ ...view, ...change }) }, text);
const ofRun = (title) => (compared ? `${title}, ${view.side} run` : title);
const listed = (found) => found.sides.at(view.side == "old" ? 0 : -1);
const userOf = (job) => texts[jobs.user[job]];
const queueOf = (side, job) => texts[side.jobs.queue[job]];
const isChosen = (side, job) => (!view.user || userOf(job) == view.user) && (!view.queue || queueOf(side, job) == view.queue);
const outcomeOf = ({ jobs: own }, job) => texts[own.outcome[job]] || `finished in ${span(own.turnaround[job])}`;

const named = (side, jobOf = (row) => row) => [
  [ofRun("Application"), (row) => jobs.name[jobOf(row)]],
  ["User", (row) => userOf(jobOf(row)), "words"],
  ["Queue", (row) => queueOf(side, jobOf(row)), "words"],
];

// What is measured of some applications: [title, value in one run, how it is written].
const TIMES = [
  ["Median wait", (side, rows) => percentile(side.jobs.wait, rows, 0.5), span],
  ["95th pct. wait", (side, rows) => percentile(side.jobs.wait, rows, 0.95), span],
  ["Median time to finish", (side, rows) => percentile(side.jobs.turnaround, rows, 0.5), span],
];

function parties(found, part, noun, keyOf, below) {
  const groups = found.sides.map((side) => grouped(found.present, (job) => keyOf(side, job)));
  const rows = [...new Set(groups.flatMap((group) => [...group.keys()]))].filter(Boolean).map((key) => {
    const present = groups.map((group) => group.get(key) ?? []);
    const members = present.map((all) => all.filter((job) => found.isMember.has(job)));
    const waiting = found.sides.map((side, run) => total(side.waiting, members[run]));
    return { key, present, members, waiting };
  });
  const each = (row, read) => found.sides.map((side, run) => read(side, row.members[run], row.present[run]));
  const verdicts = (row, sign) => count(row.members.at(-1).filter((job) => jobs.verdict[job] * sign > 0).length);
  const longest = highest(rows.flatMap((row) => row.waiting));
  const stack = (side, members) =>
    el("div", { class: "stack" }, REASONS.map((code, at) => bar(code, total(side.byReason[at], members), longest)));
  const columns = [
    [noun, (row) => link(texts[row.key], { user: "", queue: "", [noun.toLowerCase()]: texts[row.key], at: "jobs" })],
    ["Apps", (row) => shift(row.members.map((members) => members.length), count, false)],
    compared && ["Gain", (row) => verdicts(row, 1)],
    compared && ["Lose", (row) => verdicts(row, -1)],
    ...TIMES.map(([title, read, write]) => [title, (row) => shift(each(row, read), write)]),
    ["Use", (row) => shift(each(row, (side, _, present) => total(side.used, present)), work, false)],
    found.isWhole && ["Waiting below capacity", (row) => shift(each(row, (side) => side[below][row.key] ?? 0), span)],
    ["Waiting time", (row) => shift(row.waiting, span)],
    ["By reason", (row) => each(row, stack), "bar"],
  ];
  return ranking(part, columns, rows, (row) => highest(row.waiting), "No application was there.");
}

function changes(found, part, sign) {
  const [old, now] = found.sides;
  const timeOf = ({ jobs: own }, job) => own.turnaround[job] ?? own.wait[job] ?? 0;
  const columns = [
    ["Application", (job) => jobs.name[job]],
    ...named(now).slice(1),
    ["Old", (job) => outcomeOf(old, job), "words"],
    ["New", (job) => outcomeOf(now, job), "words"],
  ];
  const rows = found.members.filter((job) => jobs.verdict[job] * sign > 0 && found.sides.some((side) => isChosen(side, job)));
  const weight = (job) => Math.abs(jobs.verdict[job]) * (END + 1) + Math.abs(timeOf(now, job) - timeOf(old, job));
  return ranking(part, columns, rows, weight, "None.");
}

const PARTS = {
  tiles(found) {
    const tile = (title, read, write, lessIsBetter) =>
      el("div", { class: "tile" }, el("dt", {}, title), el("dd", {}, shift(found.sides.map(read), write, lessIsBetter)));
    return [
      tile("Applications", () => found.members.length, count),
      ...TIMES.map(([title, read, write]) => tile(title, (side) => read(side, found.members), write)),
      tile("Waiting below capacity", (side) => areaOf(side.belowCapacity, found), span),
      tile("Work lost to preemption", (side) => total(side.evictions.lost, side.evicted), work),
    ];
  },

  legend: () => REASONS.map((code) => el("span", {}, el("i", { class: code }), code)),

  periods(found) {
    const [size, noun] = data.periods.find(([size]) => found.to - found.from > 2 * size) ?? [];
    if (!size) return [];
    const side = listed(found);
    const rows = divided(found, size).map((period) => ({ ...period, waiting: 0, users: new Map() }));
    spread(side, [...rows.map((row) => row.from), found.to], (index, spell, seconds) => {
      const [row, user] = [rows[index], userOf(side.spells.job[spell])];
      row.waiting += seconds;
      row.users.set(user, (row.users.get(user) ?? 0) + seconds);
    });
    const whose = (row) =>
      [...row.users]
        .sort((a, b) => b[1] - a[1])
        .filter(([, part], rank) => rank < 3 && (!rank || part > row.waiting / 100))
        .map(([user, part]) => `${user} (${percent(part, row.waiting)})`);
    const columns = [
      [ofRun(`Start of the ${noun}`), (row) => link(moment(row.from, size), { from: row.from, to: row.to })],
      ["Waiting time", (row) => span(row.waiting)],
      ["Most waiting at once", (row) => count(mostWaiting(side, row))],
      ["Whose waiting", (row) => whose(row).join(", "), "words long"],
    ];
    const weight = (row) => Math.round(row.waiting * 1000);
    return ranking("periods", columns, rows.filter((row) => row.waiting), weight, "Nothing waited.");
  },

  waiters(found) {
    const side = listed(found);
    const reason = (job) => ((seconds) => REASONS[seconds.indexOf(highest(seconds))])(side.byReason.map((x) => x[job]));
    const columns = [
      ...named(side),
      ["Submitted", (job) => moment(jobs.submit[job]), "long"],
      ["Wait", (job) => shift([side.jobs.wait[job]], span)],
      ["Waiting time", (job) => span(side.waiting[job])],
      ["Mostly for", reason, "words code"],
      ["Outcome", (job) => outcomeOf(side, job), "words long"],
    ];
    const rows = found.members.filter((job) => side.waiting[job] && isChosen(side, job));
    return ranking("waiters", columns, rows, (job) => side.waiting[job], "Nothing waited.");
  },

  holders(found) {
    const side = listed(found);
    const all = sum(side.used);
    const columns = [
      ...named(side),
      ["Started", (job) => moment(side.jobs.start[job]), "long"],
      ["Mean size", (job) => amount(side.jobs.held[job])],
      ["Use", (job) => work(side.used[job])],
      ["Of all use", (job) => percent(side.used[job], all)],
      ["Outcome", (job) => outcomeOf(side, job), "words long"],
    ];
    const rows = found.present.filter((job) => side.used[job] && isChosen(side, job));
    return ranking("holders", columns, rows, (job) => side.used[job], "Nothing ran.");
  },

  losses: (found) => changes(found, "losses", -1),
  gains: (found) => changes(found, "gains", 1),
  users: (found) => parties(found, "users", "User", (_, job) => jobs.user[job], "usersBelow"),
  queues: (found) => parties(found, "queues", "Queue", (side, job) => side.jobs.queue[job], "queuesBelow"),

  reasons(found) {
    const rows = REASONS.map((code, at) => ({ code, seconds: found.sides.map((side) => sum(side.byReason[at])) }));
    const shares = (row) => row.seconds.map((seconds, run) => seconds / (sum(found.sides[run].waiting) || 1));
    const columns = [
      ["Reason", (row) => el("span", { class: "key" }, el("i", { class: row.code }), row.code)],
      ["Time", (row) => shift(row.seconds, span)],
      ["Share", (row) => shift(shares(row), (share) => percent(share, 1), false)],
      ["Meaning", (row) => data.meanings[row.code], "words wide"],
    ];
    const weight = (row) => highest(row.seconds);
    return ranking("reasons", columns, rows.filter(weight), weight, "Nothing waited.");
  },

  victims(found) {
    const side = listed(found);
    const { job, time, claimant, why, count: containers, lost } = side.evictions;
    const rows = [...grouped(side.evicted.filter((row) => isChosen(side, job[row])), (row) => job[row]).values()];
    const claimants = (group) => {
      const names = [...new Set(group.map((row) => texts[claimant[row]]))];
      return names.slice(0, 3).join(", ") + (names.length > 3 ? ` and ${count(names.length - 3)} more` : "");
    };
    const columns = [
      ...named(side, (group) => job[group[0]]),
      ["Containers", (group) => count(total(containers, group))],
      ["Work lost", (group) => work(total(lost, group))],
      ["Evicted for", claimants, "words"],
      ["The first time", (group) => `${moment(time[group[0]])}: ${texts[why[group[0]]]}`, "words wide"],
    ];
    return ranking("victims", columns, rows, (group) => total(lost, group), `Nothing was evicted${compared ? ` in the ${view.side} run` : ""}.`);
  },

  tree(found) {
    const rows = data.places.map(([path, partition], index) => {
      const loads = runs.map(({ use: { [index]: [series] } }) => {
        const [capacity, maximum] = [series.capacity, series.maximum].map((steps) =>
          during(fromSteps(steps), found).findLast((value) => value != null),
        );
        const peak = highest(during(series.peak, found));
        return capacity == null && !peak ? {} : { capacity, maximum, peak, mean: meanOf(series.mean, found) };
      });
      return { path, partition, loads };
    });
    const whole = (row) => highest(rows.filter((x) => x.partition == row.partition).flatMap((x) => x.loads.map((y) => y.maximum)));
    const meter = (row) => ({ maximum = 0, mean = 0, capacity = 0 }, run) =>
      el("div", { class: "meter" }, [
        bar("track", maximum, whole(row)),
        bar(run < runs.length - 1 ? "before" : "used", mean, whole(row)),
        bar("tick", capacity, whole(row), "left"),
      ]);
    const name = ({ path, partition }) => {
      const names = path.split(".");
      const text = names.length == 1 && partition ? `${path} in ${partition}` : names.at(-1);
      return el("span", { title: path, style: `margin-left:${names.length - 1}em` }, text);
    };
    const FIGURES = { capacity: "Capacity", maximum: "Maximum", mean: "Mean use", peak: "Peak" };
    const columns = [
      ["Queue", name],
      ...Object.entries(FIGURES).map(([key, title]) => [title, (row) => shift(row.loads.map((x) => x[key]), amount, false)]),
      ["", (row) => row.loads.map(meter(row)), "bar wide"],
    ];
    const there = rows.filter((row) => row.loads.some((load) => "peak" in load));
    return [there.length ? table(columns, there) : el("p", {}, "No time has passed.")];
  },

  stranded(found) {
    const cell = (read) => (index) =>
      shift(runs.map((run) => read(run.stranded[index])), (value) => amount(value, data.stranded[index]));
    const columns = [
      ["Resource", (index) => data.stranded[index].name],
      ["Mean", cell((series) => meanOf(series.mean, found))],
      found.isWhole && ["Peak", cell((series) => series.peak)],
    ];
    return [table(columns, [...data.stranded.keys()])];
  },
};
