package capsched.oracle;

import com.google.gson.JsonParser;
import java.io.BufferedReader;
import java.io.InputStreamReader;
import java.nio.charset.StandardCharsets;
import java.security.PrivilegedExceptionAction;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Queue;
import java.util.concurrent.ConcurrentLinkedQueue;
import org.apache.hadoop.security.UserGroupInformation;
import org.apache.hadoop.yarn.api.protocolrecords.SubmitApplicationRequest;
import org.apache.hadoop.yarn.api.records.ApplicationAttemptId;
import org.apache.hadoop.yarn.api.records.ApplicationId;
import org.apache.hadoop.yarn.api.records.ApplicationSubmissionContext;
import org.apache.hadoop.yarn.api.records.ContainerLaunchContext;
import org.apache.hadoop.yarn.api.records.NodeId;
import org.apache.hadoop.yarn.api.records.Priority;
import org.apache.hadoop.yarn.api.records.ResourceRequest;
import org.apache.hadoop.yarn.api.records.ResourceUtilization;
import org.apache.hadoop.yarn.conf.YarnConfiguration;
import org.apache.hadoop.yarn.event.Dispatcher;
import org.apache.hadoop.yarn.event.Event;
import org.apache.hadoop.yarn.event.EventHandler;
import org.apache.hadoop.yarn.server.api.protocolrecords.RegisterNodeManagerRequest;
import org.apache.hadoop.yarn.server.api.records.NodeHealthStatus;
import org.apache.hadoop.yarn.server.api.records.NodeStatus;
import org.apache.hadoop.yarn.server.resourcemanager.ResourceManager;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.AMLauncherEvent;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.AMLauncherEventType;
import org.apache.hadoop.yarn.server.resourcemanager.amlauncher.ApplicationMasterLauncher;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.RMApp;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.RMAppAttemptEventType;
import org.apache.hadoop.yarn.server.resourcemanager.rmapp.attempt.event.RMAppAttemptRegistrationEvent;
import org.apache.hadoop.yarn.server.resourcemanager.rmnode.RMNode;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.ContainerUpdates;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.NodeUpdateSchedulerEvent;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.event.SchedulerEvent;
import org.apache.hadoop.yarn.util.Records;

/**
 * A whole ResourceManager with its REST API on loopback, configured from the class path.
 *
 * <p>It prints the API's port, then takes one call a line and answers each with a line once the
 * cluster has come to rest. Nodes and AMs exist only in its records, so it connects to nothing.
 */
public final class LiveResourceManager extends ResourceManager {
  private static final String LOOPBACK = "127.0.0.1";

  private final Queue<Event<?>> events = new ConcurrentLinkedQueue<>();
  private final Map<Class<?>, List<EventHandler<Event<?>>>> handlers = new HashMap<>();
  private final Map<ApplicationId, List<ResourceRequest>> unasked = new HashMap<>();

  public static void main(String[] arguments) {
    try {
      Isolation.seal();
      LiveResourceManager manager = new LiveResourceManager();
      manager.init(onLoopback());
      manager.start();
      System.out.println(manager.port());
      var input = new BufferedReader(new InputStreamReader(System.in, StandardCharsets.UTF_8));
      for (String line = input.readLine(); line != null; line = input.readLine()) {
        manager.apply(new Fields(JsonParser.parseString(line).getAsJsonObject()));
        manager.comeToRest();
        System.out.println("done");
      }
    } catch (Exception | Error failure) {
      failure.printStackTrace();
      System.exit(1);
    }
    System.exit(0);
  }

  private static YarnConfiguration onLoopback() {
    YarnConfiguration site = new YarnConfiguration();
    site.set(YarnConfiguration.RM_HOSTNAME, LOOPBACK);
    site.set(YarnConfiguration.RM_BIND_HOST, LOOPBACK);
    for (String service : List.of("", "scheduler.", "resource-tracker.", "admin.", "webapp.")) {
      site.set(YarnConfiguration.RM_PREFIX + service + "address", LOOPBACK + ":0");
    }
    site.set("hadoop.http.authentication.kerberos.principal", ""); // It would look up this host.
    site.set("hadoop.http.authentication.signature.secret.file", ""); // Not the user's own.
    site.setBoolean(YarnConfiguration.IS_MINI_YARN_CLUSTER, true); // It then tells its port.
    // However slow the machine, nothing is given up for dead, and keys last as long.
    for (String interval :
        List.of(
            YarnConfiguration.RM_NM_EXPIRY_INTERVAL_MS,
            YarnConfiguration.RM_AM_EXPIRY_INTERVAL_MS,
            YarnConfiguration.RM_CONTAINER_ALLOC_EXPIRY_INTERVAL_MS,
            YarnConfiguration.RM_AMRM_TOKEN_MASTER_KEY_ROLLING_INTERVAL_SECS,
            YarnConfiguration.RM_NMTOKEN_MASTER_KEY_ROLLING_INTERVAL_SECS,
            YarnConfiguration.RM_CONTAINER_TOKEN_MASTER_KEY_ROLLING_INTERVAL_SECS)) {
      site.setInt(interval, Integer.MAX_VALUE);
    }
    return site;
  }

  private int port() {
    return getConfig().getSocketAddr(YarnConfiguration.RM_WEBAPP_ADDRESS, null, 0).getPort();
  }

  private void apply(Fields call) throws Exception {
    switch (call.text("call")) {
      case "add_node" -> addNode(call);
      case "submit" -> submit(call);
      case "refresh" -> getRMContext().getRMAdminService().refreshQueues();
      default -> throw new IllegalArgumentException("no such call: " + call);
    }
  }

  private void addNode(Fields call) throws Exception {
    RegisterNodeManagerRequest request = Records.newRecord(RegisterNodeManagerRequest.class);
    request.setNodeId(NodeId.newInstance(LOOPBACK, 8041 + getRMContext().getRMNodes().size()));
    request.setResource(call.amount("resources"));
    NodeStatus status = Records.newRecord(NodeStatus.class);
    status.setNodeHealthStatus(NodeHealthStatus.newInstance(true, "", 0));
    status.setContainersUtilization(ResourceUtilization.newInstance(0, 0, 0));
    status.setNodeUtilization(ResourceUtilization.newInstance(0, 0, 0));
    request.setNodeStatus(status);
    getResourceTrackerService().registerNodeManager(request);
  }

  private void submit(Fields call) throws Exception {
    ApplicationId id = ApplicationId.newInstance(1, getRMContext().getRMApps().size() + 1);
    ApplicationSubmissionContext context = Records.newRecord(ApplicationSubmissionContext.class);
    context.setApplicationId(id);
    context.setApplicationName(call.text("app"));
    context.setQueue(call.text("queue"));
    context.setResource(call.amount("am"));
    context.setAMContainerSpec(Records.newRecord(ContainerLaunchContext.class));
    List<ResourceRequest> requests = new ArrayList<>();
    for (Fields task : call.objects("tasks")) {
      Priority priority = Priority.newInstance(requests.size() + 1);
      requests.add(
          ResourceRequest.newInstance(
              priority, ResourceRequest.ANY, task.amount("resources"), task.integer("count")));
    }
    unasked.put(id, requests);
    SubmitApplicationRequest request = SubmitApplicationRequest.newInstance(context);
    PrivilegedExceptionAction<?> action = () -> getClientRMService().submitApplication(request);
    UserGroupInformation.createRemoteUser(call.text("user")).doAs(action);
  }

  /** Heartbeats until a whole round of them has changed nothing. */
  private void comeToRest() throws InterruptedException {
    deliverEvents();
    long before;
    do {
      before = containersHandedOut();
      for (RMNode node : getRMContext().getRMNodes().values()) {
        getResourceScheduler().handle(new NodeUpdateSchedulerEvent(node));
        deliverEvents();
      }
    } while (containersHandedOut() != before);
  }

  private long containersHandedOut() {
    var metrics = getResourceScheduler().getRootQueueMetrics();
    return metrics.getAggregateAllocatedContainers() + metrics.getReservedContainers();
  }

  /** Only the state store answers from a thread of its own, so only it is waited for. */
  private void deliverEvents() throws InterruptedException {
    while (isStoring() || !events.isEmpty()) {
      Event<?> event = events.poll();
      if (event == null) {
        Thread.sleep(1);
      } else {
        handlers.get(event.getType().getDeclaringClass()).forEach(each -> each.handle(event));
      }
    }
  }

  private boolean isStoring() {
    for (RMApp app : getRMContext().getRMApps().values()) {
      var attempt = app.getCurrentAppAttempt();
      if (app.getState().name().endsWith("_SAVING")
          || (attempt != null && attempt.getAppAttemptState().name().endsWith("_SAVING"))) {
        return true;
      }
    }
    return false;
  }

  /** Plays the AM: it registers, and asks for its tasks. */
  private void launch(ApplicationAttemptId attempt) {
    events.add(new RMAppAttemptEvent(attempt, RMAppAttemptEventType.LAUNCHED));
    events.add(new RMAppAttemptRegistrationEvent(attempt, LOOPBACK, 0, ""));
    List<ResourceRequest> requests = unasked.remove(attempt.getApplicationId());
    getResourceScheduler()
        .allocate(attempt, requests, null, List.of(), null, null, new ContainerUpdates());
  }

  @Override
  protected ApplicationMasterLauncher createAMLauncher() {
    return new ApplicationMasterLauncher(getRMContext()) {
      @Override
      public void handle(AMLauncherEvent event) {
        if (event.getType() == AMLauncherEventType.LAUNCH) {
          launch(event.getAppAttempt().getAppAttemptId());
        }
      }
    };
  }

  @Override
  protected EventHandler<SchedulerEvent> createSchedulerEventDispatcher() {
    return event -> getResourceScheduler().handle(event);
  }

  @Override
  @SuppressWarnings({"rawtypes", "unchecked"}) // as in Hadoop's interface
  protected Dispatcher createDispatcher() {
    return new Dispatcher() {
      @Override
      public EventHandler<Event> getEventHandler() {
        return events::add;
      }

      @Override
      public void register(Class<? extends Enum> type, EventHandler handler) {
        handlers.computeIfAbsent(type, unused -> new ArrayList<>()).add(handler);
      }
    };
  }
}
