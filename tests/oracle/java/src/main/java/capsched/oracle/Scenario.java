package capsched.oracle;

import com.google.gson.JsonArray;
import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.io.IOException;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import org.apache.commons.lang3.exception.ExceptionUtils;
import org.apache.hadoop.yarn.exceptions.YarnException;

/** Runs one script, or one whole workload, against a new scheduler. */
final class Scenario {
  private final Cluster cluster;
  private final Nodes nodes;
  private final Applications applications;
  private final Submissions submissions;
  private final Masters masters;
  private final Monitors monitors;
  private final Reservations reservations;
  private final Audit audit;
  private final Stopwatch stopwatch = new Stopwatch();

  private Scenario(Cluster cluster) {
    this.cluster = cluster;
    nodes = new Nodes(cluster);
    applications = new Applications(cluster);
    submissions = new Submissions(cluster, applications, nodes);
    masters = new Masters(cluster, applications, nodes);
    monitors = new Monitors(cluster);
    reservations = new Reservations(cluster);
    audit = new Audit(cluster, applications);
  }

  static JsonObject run(Fields scenario) {
    Map<String, Boolean> partitions = scenario.map("partitions", JsonElement::getAsBoolean);
    Cluster cluster;
    try {
      Settings settings = Settings.of(scenario, !partitions.isEmpty());
      Isolation.reset(settings.site());
      cluster = new Cluster(settings, partitions);
    } catch (IOException | RuntimeException refusal) {
      JsonObject result = new JsonObject();
      result.addProperty("refused", ExceptionUtils.getRootCauseMessage(refusal));
      return result;
    }
    try (cluster) {
      boolean timed = scenario.flag("time", false);
      cluster.repeatable = !timed;
      if (scenario.has("run")) {
        return new Run(new Scenario(cluster), cluster, scenario.object("run")).play();
      }
      boolean audited = scenario.flag("audit", false);
      return new Scenario(cluster).play(scenario.objects("calls"), timed, audited);
    }
  }

  private JsonObject play(List<Fields> script, boolean timed, boolean audited) {
    List<Call> calls = script.stream().map(this::prepare).toList();
    List<Outcome> outcomes = new ArrayList<>(calls.size());
    JsonObject result = new JsonObject();
    if (timed) {
      stopwatch.begin();
    }
    for (Call call : calls) {
      Outcome outcome = new Outcome();
      outcomes.add(outcome);
      if (!timed) {
        Watchdog.watch(outcomes.size() - 1);
      }
      try {
        perform(call, outcome);
        if (!timed) {
          reservations.reportChanges(outcome);
          if (audited) {
            Optional<String> fault = audit.fault(outcome.isRefusal());
            if (fault.isPresent()) {
              outcome.put("unsound", fault.get());
              break;
            }
          }
        }
      } catch (RuntimeException crash) {
        outcome.put("crashed", Outcome.describe(crash));
        break;
      }
    }
    Watchdog.rest();
    if (timed) {
      stopwatch.report(result);
    }
    JsonArray results = new JsonArray();
    outcomes.forEach(outcome -> results.add(outcome.render()));
    result.add("results", results);
    return result;
  }

  Outcome perform(Call call) {
    Outcome outcome = new Outcome();
    perform(call, outcome);
    return outcome;
  }

  private void perform(Call call, Outcome outcome) {
    cluster.containers.reportTo(outcome);
    try {
      call.run(outcome);
    } catch (YarnException | IOException refusal) {
      outcome.put("refused", String.valueOf(refusal.getMessage()));
    }
    cluster.events.deliverTo(cluster.scheduler);
  }

  Call prepare(Fields call) {
    return switch (call.text("call")) {
      case "add_node" -> nodes.add(call);
      case "resize_node" -> nodes.resize(call);
      case "remove_node" -> nodes.remove(call);
      case "heartbeat" -> nodes.heartbeat(call);
      case "submit" -> submissions.submit(call);
      case "recover" -> submissions.recover(call);
      case "request" -> masters.request(call);
      case "change_request" -> masters.changeRequest(call);
      case "blacklist" -> masters.blacklist(call);
      case "release" -> masters.release(call);
      case "finish" -> applications.finish(call);
      case "retry" -> applications.retry(call);
      case "move" -> applications.move(call);
      case "set_priority" -> applications.setPriority(call);
      case "reload" -> cluster.reload(call);
      case "monitor" -> monitors.preempt(call);
      case "manage_queues" -> monitors.manageQueues();
      case "expire_queues" -> monitors.expireQueues();
      case "checkpoint" -> new Checkpoint(cluster, applications);
      case "start_clock" -> outcome -> stopwatch.restart();
      default -> throw new IllegalArgumentException("unknown call " + call.json());
    };
  }
}
