package capsched.oracle;

import capsched.oracle.Containers.Grant;
import com.google.gson.JsonObject;
import java.lang.management.ManagementFactory;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Comparator;
import java.util.HashMap;
import java.util.LinkedHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Map;
import java.util.PriorityQueue;
import java.util.Queue;
import java.util.Set;
import org.apache.hadoop.yarn.api.records.ContainerId;

/**
 * Plays a whole workload on a simulated clock that counts microseconds. At one instant tasks end,
 * then the monitor runs, then the timeline's entries happen, and then a node reports. No heartbeat
 * and no round of the monitor is skipped.
 */
final class Run {
  private static final long NEVER = Long.MAX_VALUE;

  private record Task(Job job, Grant grant, long duration, long end) {
    int group() {
      return (int) grant.request();
    }
  }

  private record Entry(long at, Call call, Job job) {}

  private record Beat(long at, Call call) {}

  private final Scenario scenario;
  private final Cluster cluster;
  private final long period;
  private final long monitorPeriod;
  private final long until;
  private final Queue<Entry> timeline = new ArrayDeque<>();
  private final Queue<Beat> beats = new ArrayDeque<>();
  private final Queue<Task> ends =
      new PriorityQueue<>(Comparator.comparingLong(Task::end).thenComparing(Task::grant));
  private final Map<ContainerId, Task> running = new HashMap<>();
  private final Map<String, Job> jobs = new LinkedHashMap<>();
  private int live;
  private long now;
  private long heartbeats;

  Run(Scenario scenario, Cluster cluster, Fields run) {
    this.scenario = scenario;
    this.cluster = cluster;
    period = run.number("heartbeat");
    monitorPeriod = Monitors.interval(cluster).map(ms -> ms * 1000).orElse(NEVER);
    until = run.number("until");
    Set<String> nodes = new LinkedHashSet<>();
    for (Fields entry : run.objects("timeline")) {
      String kind = entry.text("call");
      Job job = kind.equals("submit") ? new Job(entry) : null;
      timeline.add(new Entry(entry.number("at"), scenario.prepare(entry), job));
      if (kind.equals("add_node")) {
        nodes.add(entry.text("node"));
      }
    }
    // Each node has its moment in the period. While it is not registered, Hadoop hears nothing.
    for (String node : nodes) {
      long offset = (long) Math.rint((double) beats.size() * period / nodes.size());
      beats.add(new Beat(offset, scenario.prepare(new Fields(call("heartbeat", "node", node)))));
    }
  }

  JsonObject play() {
    long before = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
    long round = monitorPeriod; // At time 0 nothing runs yet.
    while (live > 0 || !timeline.isEmpty()) {
      Watchdog.watch(0);
      long end = ends.isEmpty() ? NEVER : ends.peek().end();
      long entry = timeline.isEmpty() ? NEVER : timeline.peek().at();
      now = Math.min(Math.min(end, round), Math.min(entry, beats.element().at()));
      if (now > until) {
        break;
      } else if (now == end) {
        end(ends.remove());
      } else if (now == round) {
        monitor();
        round += monitorPeriod;
      } else if (now == entry) {
        happen(timeline.remove());
      } else {
        heartbeat(beats.remove());
      }
    }
    Watchdog.rest();
    long spent = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - before;
    JsonObject applications = new JsonObject();
    jobs.forEach((name, job) -> applications.add(name, job.report));
    JsonObject result = new JsonObject();
    result.add("applications", applications);
    result.addProperty("heartbeats", heartbeats);
    result.addProperty("seconds", spent / 1e9);
    return result;
  }

  private void end(Task task) {
    if (running.remove(task.grant().id()) == null) {
      return; // It was interrupted.
    }
    scenario.perform(outcome -> cluster.containers.complete(task.grant()));
    Job job = task.job();
    int stage = job.stage();
    job.finish(task.group());
    if (job.stage() == Integer.MAX_VALUE) {
      perform(call("finish", "app", job.name));
      job.note("finished", now);
      live--;
    } else if (job.stage() != stage) {
      job.asks().forEach(this::perform);
    }
  }

  private void monitor() {
    JsonObject call = new JsonObject();
    call.addProperty("call", "monitor");
    call.addProperty("now", now / 1000);
    List<Grant> evicted = perform(call).ended;
    evicted.forEach(grant -> jobs.get(grant.app().name).countEviction());
    replace(evicted);
  }

  private void happen(Entry entry) {
    Outcome outcome = scenario.perform(entry.call());
    Job job = entry.job();
    if (job == null) {
      replace(outcome.ended);
      return;
    }
    jobs.put(job.name, job);
    if (outcome.isRefusal()) {
      job.note("rejected", now);
      return;
    }
    live++;
    job.asks().forEach(this::perform); // These are skipped while it waits for an AM.
  }

  private void heartbeat(Beat beat) {
    heartbeats++;
    beats.add(new Beat(now + period, beat.call()));
    for (Grant grant : scenario.perform(beat.call()).allocated) {
      Job job = jobs.get(grant.app().name);
      job.note("started", now);
      if (grant.request() == Grant.AM) {
        job.asks().forEach(this::perform);
        continue;
      }
      job.note("first_task", now);
      long duration = job.start((int) grant.request());
      Task task = new Task(job, grant, duration, duration == Job.FOR_EVER ? NEVER : now + duration);
      running.put(grant.id(), task);
      ends.add(task);
    }
  }

  /** A task that was taken away is asked for again. An AM takes its running tasks with it. */
  private void replace(List<Grant> lost) {
    for (Grant grant : lost.stream().sorted().toList()) {
      Job job = jobs.get(grant.app().name);
      if (grant.request() == Grant.AM) {
        List<Grant> own = new ArrayList<>(perform(call("retry", "app", job.name)).ended);
        lost.stream().filter(other -> other.app() == grant.app()).forEach(own::add);
        own.forEach(this::interrupt);
      } else if (interrupt(grant)) {
        perform(job.askAgain((int) grant.request()));
      }
    }
  }

  private boolean interrupt(Grant grant) {
    Task task = running.remove(grant.id());
    if (task != null) {
      task.job().interrupt(task.group(), task.duration());
    }
    return task != null;
  }

  private Outcome perform(JsonObject call) {
    Outcome outcome = scenario.perform(scenario.prepare(new Fields(call)));
    if (outcome.isRefusal()) {
      throw new IllegalArgumentException(call + " was refused: " + outcome.render());
    }
    return outcome;
  }

  private static JsonObject call(String name, String field, String value) {
    JsonObject call = new JsonObject();
    call.addProperty("call", name);
    call.addProperty(field, value);
    return call;
  }
}
