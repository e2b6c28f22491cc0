// What happened in a period, worked out from the columns. Times are seconds, and `to` is not in it.

const running = (steps) => ((total) => steps.map((step) => (total += step)))(0);
const submitted = running(jobs.submit);
const everyJob = jobs.name.map((_, job) => job);
jobs.submit = submitted.map((ms) => ms / 1000);
for (const run of runs) {
  const { spells, evictions, jobs: own } = run;
  spells.job = running(spells.job);
  spells.end = spells.start.map((ms, row) => (submitted[spells.job[row]] + ms + spells.length[row]) / 1000);
  spells.start = spells.start.map((ms, row) => (submitted[spells.job[row]] + ms) / 1000);
  evictions.time = running(evictions.time).map((ms) => ms / 1000);
  own.turnaround = own.start.map((ms, job) => (own.outcome[job] ? null : (ms + own.length[job]) / 1000));
  own.end = own.start.map((ms, job) => (submitted[job] + ms + own.length[job]) / 1000);
  own.start = own.start.map((ms, job) => (submitted[job] + ms) / 1000);
  own.wait = own.wait.map((ms) => (ms == null ? null : ms / 1000));
}
const REASONS = Object.keys(data.meanings).filter((code) =>
  runs.some((run) => run.spells.reason.includes(texts.indexOf(code))),
);
const reasonIndex = new Map(REASONS.map((code, index) => [texts.indexOf(code), index]));

const overlap = (start, end, { from, to }) => Math.max(0, Math.min(end, to) - Math.max(start, from));
const isIn = (time, { from, to }) => time >= from && (time < to || to >= END);

// For each application: its waiting by reason and in all, and its use.
function tally(run, period) {
  const { spells, evictions, jobs: own } = run;
  const byReason = REASONS.map(() => new Float64Array(everyJob.length));
  const waiting = new Float64Array(everyJob.length);
  spells.job.forEach((job, row) => {
    const seconds = overlap(spells.start[row], spells.end[row], period);
    byReason[reasonIndex.get(spells.reason[row])][job] += seconds;
    waiting[job] += seconds;
  });
  const use = own.held.map((held, job) => held * overlap(own.start[job], own.end[job], period));
  const evicted = evictions.time.map((_, row) => row).filter((row) => isIn(evictions.time[row], period));
  return { ...run, byReason, waiting, used: use, evicted };
}

// `members` arrived or waited in the period, and `present` also has those that only ran in it.
function study(period) {
  const sides = runs.map((run) => tally(run, period));
  const members = everyJob.filter((job) => isIn(jobs.submit[job], period) || sides.some((side) => side.waiting[job]));
  const isMember = new Set(members);
  const present = everyJob.filter((job) => isMember.has(job) || sides.some((side) => side.used[job]));
  return { ...period, sides, members, isMember, present, isWhole: period.from <= 0 && period.to >= END };
}

// By nearest rank, so it is a value that someone had.
function percentile(column, rows, fraction) {
  const values = Float64Array.from(rows.map((row) => column[row]).filter((value) => value != null)).sort();
  return values.length ? values[Math.ceil(fraction * values.length) - 1] : null;
}

const total = (column, rows) => rows.reduce((all, row) => all + column[row], 0);

function grouped(rows, keyOf) {
  const groups = new Map();
  for (const row of rows) {
    const key = keyOf(row);
    groups.has(key) ? groups.get(key).push(row) : groups.set(key, [row]);
  }
  return groups;
}

// The calendar's weeks, or its days and so on, that lie in a period.
function divided({ from, to }, size) {
  const first = Math.floor((from + data.offset) / size + 1e-9);
  const bound = (index) => Math.round((index * size - data.offset) * 10) / 10;
  return Array.from({ length: Math.ceil((to + data.offset) / size - 1e-9) - first }, (_, index) => ({
    from: Math.max(from, bound(first + index)),
    to: Math.min(to, bound(first + index + 1)),
  }));
}

// Calls `visit(index, row, seconds)` for each spell's part between two of the rising `bounds`.
function spread({ spells }, bounds, visit) {
  spells.job.forEach((_, row) => {
    const [start, end] = [spells.start[row], spells.end[row]];
    for (let index = indexAt(bounds, start); index < bounds.length - 1 && bounds[index] < end; index++) {
      const seconds = overlap(start, end, { from: bounds[index], to: bounds[index + 1] });
      if (seconds) visit(index, row, seconds);
    }
  });
}

// Of the interval that holds `time`, or of the nearest.
function indexAt(bounds, time) {
  let [low, high] = [0, bounds.length - 2];
  while (low < high) {
    const middle = (low + high + 1) >> 1;
    bounds[middle] <= time ? (low = middle) : (high = middle - 1);
  }
  return low;
}

// The most applications that waited at one time.
function mostWaiting({ spells }, period) {
  const rows = spells.job.map((_, row) => row).filter((row) => overlap(spells.start[row], spells.end[row], period));
  const [starts, ends] = [spells.start, spells.end].map((column) => Float64Array.from(rows, (row) => column[row]).sort());
  let ended = 0;
  return starts.reduce((most, start, index) => {
    while (ends[ended] <= start) ended++;
    return Math.max(most, index + 1 - ended);
  }, 0);
}

// A period always starts and ends on the bounds of the series' intervals, so these are exact.
const during = (values, { from, to }) => values.filter((_, index) => times[index] >= from && times[index] < to);
const areaOf = (means, period) => sum(during(means.map((mean, index) => mean * (times[index + 1] - times[index])), period));
const meanOf = (means, period) => areaOf(means, period) / (period.to - period.from || 1);

function fromSteps(steps) {
  let value = null;
  return times.slice(1).map((_, index) => (value = index in steps ? steps[index] : value));
}
