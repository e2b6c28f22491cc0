package capsched.oracle;

import com.google.gson.Gson;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;
import java.util.stream.Stream;
import org.apache.commons.lang3.exception.ExceptionUtils;

/** What one call did. Cheap to fill in: names and JSON are made after the clock has stopped. */
final class Outcome {
  private static final Gson GSON = new Gson();
  private static final int FRAMES_SHOWN = 4;

  final List<Containers.Grant> allocated = new ArrayList<>();
  final List<Containers.Grant> ended = new ArrayList<>();
  final List<Containers.Grant> warned = new ArrayList<>();
  final List<Reservations.Held> reserved = new ArrayList<>();
  final List<Reservations.Held> unreserved = new ArrayList<>();
  private Map<String, Object> details = Map.of();

  void put(String name, Object value) {
    if (details.isEmpty()) {
      details = new LinkedHashMap<>();
    }
    details.put(name, value);
  }

  boolean isRefusal() {
    return details.containsKey("refused");
  }

  void skip() {
    put("skipped", true);
  }

  JsonObject render() {
    JsonObject json = new JsonObject();
    add(json, "allocated", allocated.stream().map(Containers.Grant::render));
    add(json, "reserved", reserved.stream().map(Reservations.Held::render));
    add(json, "unreserved", unreserved.stream().sorted().map(Reservations.Held::render));
    add(json, "warned", warned.stream().map(Containers.Grant::name).sorted());
    add(json, "ended", ended.stream().map(Containers.Grant::name).sorted());
    details.forEach((name, value) -> json.add(name, GSON.toJsonTree(value)));
    return json;
  }

  /** The root cause of a failure, and where it was thrown. */
  static String describe(Throwable failure) {
    Throwable cause = ExceptionUtils.getRootCause(failure);
    return Arrays.stream(cause.getStackTrace())
        .limit(FRAMES_SHOWN)
        .map(frame -> " at " + frame.getFileName() + ":" + frame.getLineNumber())
        .collect(Collectors.joining("", cause.toString(), ""));
  }

  private static void add(JsonObject json, String name, Stream<?> values) {
    List<?> list = values.toList();
    if (!list.isEmpty()) {
      json.add(name, GSON.toJsonTree(new ArrayList<>(list)));
    }
  }
}
