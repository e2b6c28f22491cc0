package capsched.oracle;

import java.io.File;
import java.io.IOException;
import java.net.URL;
import java.net.URLConnection;
import java.net.URLStreamHandler;
import java.util.Set;
import org.apache.hadoop.conf.Configuration;
import org.apache.hadoop.metrics2.impl.MetricsSystemImpl;
import org.apache.hadoop.metrics2.lib.DefaultMetricsSystem;
import org.apache.hadoop.yarn.security.YarnAuthorizationProvider;
import org.apache.hadoop.yarn.server.resourcemanager.ClusterMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.QueueMetrics;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CSAssignment;
import org.apache.hadoop.yarn.server.resourcemanager.scheduler.capacity.CapacitySchedulerMetrics;
import org.apache.hadoop.yarn.util.resource.ResourceUtils;
import org.apache.hadoop.yarn.util.resource.Resources;
import org.apache.log4j.Level;
import org.apache.log4j.LogManager;

/** Keeps Hadoop off the network, quiet, and ignorant of earlier scenarios. */
final class Isolation {
  private static final Set<String> LOCAL_PROTOCOLS = Set.of("file", "jar", "jrt");

  private Isolation() {}

  /** Runs once, before any class of Hadoop's is loaded. */
  static void seal() throws IOException {
    // With an empty hosts file of its own, the JVM never asks a name server.
    File hosts = File.createTempFile("oracle", ".hosts");
    hosts.deleteOnExit();
    System.setProperty("jdk.net.hosts.file", hosts.getPath());
    // Hadoop's XML reader would fetch includes and entities that are URLs.
    URL.setURLStreamHandlerFactory(
        protocol -> LOCAL_PROTOCOLS.contains(protocol) ? null : new Unreachable());
    LogManager.getLoggerRepository().setThreshold(Level.OFF);
    UserGroups.install();
  }

  /** Clears Hadoop's static state and defines the resource types of the next scenario. */
  static void reset(Configuration site) {
    QueueMetrics.clearQueueMetrics();
    ClusterMetrics.destroy();
    CapacitySchedulerMetrics.destroy();
    DefaultMetricsSystem.shutdown();
    DefaultMetricsSystem.setInstance(new MetricsSystemImpl());
    YarnAuthorizationProvider.destroy();
    UserGroups.clear();
    ResourceUtils.resetResourceTypes(site);
    Internals.refreshResourceTypes(Resources.none());
    Internals.refreshResourceTypes(Resources.unbounded());
    // With the types of an earlier scenario these would not equal nothing, and a heartbeat that
    // got one of them would never end.
    CSAssignment.NULL_ASSIGNMENT.setResource(Resources.createResource(0, 0));
    CSAssignment.SKIP_ASSIGNMENT.setResource(Resources.createResource(0, 0));
  }

  private static final class Unreachable extends URLStreamHandler {
    @Override
    protected URLConnection openConnection(URL url) throws IOException {
      throw new IOException("the oracle contacts no host: " + url);
    }
  }
}
