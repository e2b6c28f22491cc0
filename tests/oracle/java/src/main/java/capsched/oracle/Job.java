package capsched.oracle;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Deque;
import java.util.List;

/** An application of a whole run, as its AM sees it: the tasks still to run, and what to ask for. */
final class Job {
  static final long FOR_EVER = -1;

  /** Tasks that make one request. */
  private static final class Group {
    final JsonObject request;
    final int stage;
    /** How long each task that has no container will run. */
    final Deque<Long> waiting;

    int unfinished;

    Group(Fields tasks, String app, int number) {
      request = tasks.json().deepCopy();
      request.remove("durations");
      request.addProperty("call", "request");
      request.addProperty("app", app);
      request.addProperty("request", number);
      stage = tasks.integer("stage");
      waiting = new ArrayDeque<>(tasks.list("durations", JsonElement::getAsLong));
      unfinished = waiting.size();
    }

    JsonObject ask() {
      JsonObject call = request.deepCopy();
      call.addProperty("count", waiting.size());
      return call;
    }
  }

  final String name;
  /** What the run's result says of it. */
  final JsonObject report = new JsonObject();

  private final List<Group> groups = new ArrayList<>();
  private int preempted;

  Job(Fields submission) {
    name = submission.text("app");
    submission.objects("tasks").forEach(tasks -> groups.add(new Group(tasks, name, groups.size())));
    report.addProperty("preempted", 0);
  }

  /** Only the first time counts. */
  void note(String milestone, long now) {
    if (!report.has(milestone)) {
      report.addProperty(milestone, now);
    }
  }

  void countEviction() {
    report.addProperty("preempted", ++preempted);
  }

  /** The lowest that has an unfinished task, or the largest integer once all are done. */
  int stage() {
    int lowest = Integer.MAX_VALUE;
    for (Group group : groups) {
      if (group.unfinished > 0) {
        lowest = Math.min(lowest, group.stage);
      }
    }
    return lowest;
  }

  /** The requests with which a stage, or a new attempt, begins. */
  List<JsonObject> asks() {
    int stage = stage();
    return groups.stream()
        .filter(group -> group.stage == stage && !group.waiting.isEmpty())
        .map(Group::ask)
        .toList();
  }

  /** A task that was taken away will run anywhere. */
  JsonObject askAgain(int group) {
    JsonObject call = groups.get(group).ask();
    call.remove("nodes");
    call.remove("racks");
    return call;
  }

  /** Returns how long the task will run. */
  long start(int group) {
    return groups.get(group).waiting.removeFirst();
  }

  void interrupt(int group, long duration) {
    groups.get(group).waiting.addFirst(duration);
  }

  void finish(int group) {
    groups.get(group).unfinished--;
  }
}
