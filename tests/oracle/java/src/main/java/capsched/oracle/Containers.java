package capsched.oracle;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ContainerId;
import org.apache.hadoop.yarn.api.records.ContainerState;
import org.apache.hadoop.yarn.api.records.ContainerStatus;
import org.apache.hadoop.yarn.server.resourcemanager.metrics.NoOpSystemMetricPublisher;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptImpl;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainer;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmcontainer.RMContainerImpl;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacityScheduler;

/** Names containers and follows their lives, by listening where a timeline server would. */
final class Containers extends NoOpSystemMetricPublisher {
  /** A container as the protocol knows it. It keeps none of Hadoop's bulkier objects alive. */
  record Grant(Application app, int number, long serial, ContainerId id, String node, long request,
      boolean recovered) implements Comparable<Grant> {
    static final long AM = -1;

    /** The older comes first. */
    @Override
    public int compareTo(Grant other) {
      return Long.compare(serial, other.serial);
    }

    String name() {
      return app.name + "/" + number;
    }

    List<Object> render() {
      return List.of(name(), node, request == AM ? "am" : request);
    }
  }

  private final CapacityScheduler scheduler;
  private final Map<ApplicationId, Application> owners = new HashMap<>();
  private final Map<ContainerId, Grant> live = new HashMap<>();
  private final List<RMContainer> unlaunched = new ArrayList<>();
  private Outcome outcome;
  private long granted;

  Containers(CapacityScheduler scheduler) {
    this.scheduler = scheduler;
  }

  void reportTo(Outcome current) {
    outcome = current;
  }

  void addOwner(Application app) {
    owners.put(app.record.getApplicationId(), app);
  }

  void removeOwner(Application app) {
    owners.remove(app.record.getApplicationId());
  }

  Application ownerOf(RMContainer container) {
    return owners.get(container.getApplicationAttemptId().getApplicationId());
  }

  @Override
  public void containerCreated(RMContainer container, long time) {
    unlaunched.add(container);
  }

  @Override
  public void containerFinished(RMContainer container, long time) {
    Grant grant = live.remove(container.getContainerId());
    if (grant.request() == Grant.AM) {
      grant.app().am = null;
    } else {
      List<Grant> tasks = grant.app().tasks;
      tasks.remove(Collections.binarySearch(tasks, grant));
    }
    outcome.ended.add(grant);
    if (grant.recovered()) {
      // Hadoop holds a launched container's room until its NodeManager confirms the exit.
      scheduler.getNode(container.getNodeId()).releaseContainer(grant.id(), true);
    }
  }

  void warn(RMContainer container) {
    Grant grant = live.get(container.getContainerId());
    if (grant != null) {
      outcome.warned.add(grant);
    }
  }

  /**
   * Sets running what a heartbeat allocated. The scheduler's node is not told of the launch, or it
   * would hold a killed container's room until a NodeManager confirmed the exit.
   */
  void launchOn(String node) {
    for (RMContainer container : unlaunched) {
      Application app = ownerOf(container);
      ContainerId id = container.getContainerId();
      Internals.forgetUndelivered(app.attempt);
      container.handle(new RMContainerEvent(id, RMContainerEventType.ACQUIRED));
      container.handle(new RMContainerEvent(id, RMContainerEventType.LAUNCHED));
      long request =
          app.attempt.isWaitingForAMContainer()
              ? Grant.AM
              : container.getAllocatedSchedulerKey().getAllocationRequestId();
      outcome.allocated.add(adopt(app, container, node, request, false));
    }
    unlaunched.clear();
  }

  /** Gives a running container its name. */
  Grant adopt(Application app, RMContainer container, String node, long request, boolean recovered) {
    int number = ++app.containersGranted;
    Grant grant =
        new Grant(app, number, ++granted, container.getContainerId(), node, request, recovered);
    live.put(grant.id(), grant);
    if (request == Grant.AM) {
      app.am = grant;
      ((RMContainerImpl) container).setAMContainer(true);
      ((RMAppAttemptImpl) app.record.getCurrentAppAttempt())
          .setMasterContainer(container.getContainer());
    } else {
      app.tasks.add(grant);
    }
    return grant;
  }

  /** Ends a container as a report from its node would. */
  void complete(Grant grant) {
    scheduler.completedContainer(
        grant.app().attempt.getRMContainer(grant.id()),
        ContainerStatus.newInstance(grant.id(), ContainerState.COMPLETE, "", 0),
        RMContainerEventType.FINISHED);
  }
}
