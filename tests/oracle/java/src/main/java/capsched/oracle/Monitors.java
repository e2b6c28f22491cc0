package capsched.oracle;

import java.util.ArrayList;
import java.util.Comparator;
import java.util.List;
import java.util.Optional;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.exceptions.YarnException;
import org.apache.hadoop.yarn.server.resourcemanager.monitor.capacity.ProportionalCapacityPreemptionPolicy;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractCSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.AbstractParentQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSQueue;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerConfiguration;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.QueueManagementDynamicEditPolicy;

/** The policies that a ResourceManager runs on timers, here run when the script says. */
final class Monitors {
  private final Cluster cluster;
  private ProportionalCapacityPreemptionPolicy preemption;
  private long now;

  Monitors(Cluster cluster) {
    this.cluster = cluster;
  }

  /** The milliseconds between two rounds of preemption, if the configuration turns it on. */
  static Optional<Long> interval(Cluster cluster) {
    Configuration settings = cluster.scheduler.getConfiguration();
    if (!settings.getBoolean(YarnConfiguration.RM_SCHEDULER_ENABLE_MONITORS, false)) {
      return Optional.empty();
    }
    return Optional.of(
        settings.getLong(
            CapacitySchedulerConfiguration.PREEMPTION_MONITORING_INTERVAL,
            CapacitySchedulerConfiguration.DEFAULT_PREEMPTION_MONITORING_INTERVAL));
  }

  Call preempt(Fields call) {
    long time = call.number("now");
    return outcome -> {
      now = time;
      if (preemption == null) {
        preemption =
            new ProportionalCapacityPreemptionPolicy(cluster, cluster.scheduler, () -> now);
      }
      preemption.editSchedule();
    };
  }

  Call manageQueues() {
    return outcome ->
        new QueueManagementDynamicEditPolicy(cluster, cluster.scheduler).editSchedule();
  }

  Call expireQueues() {
    return outcome -> expire(cluster.scheduler.getRootQueue());
  }

  private void expire(CSQueue queue) throws YarnException {
    if (queue instanceof AbstractParentQueue) {
      List<CSQueue> children = new ArrayList<>(queue.getChildQueues());
      children.sort(Comparator.comparing(CSQueue::getQueuePath));
      for (CSQueue child : children) {
        expire(child);
      }
    }
    if (((AbstractCSQueue) queue).isEligibleForAutoDeletion()) {
      cluster.scheduler.removeQueue(queue);
    }
  }
}
