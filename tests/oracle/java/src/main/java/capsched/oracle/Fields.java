package capsched.oracle;

import com.google.gson.JsonElement;
import com.google.gson.JsonObject;
import java.util.ArrayList;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Function;
import org.apache.hadoop.yarn.api.records.Resource;

/** Typed access to a JSON object of the protocol. A null is the same as an absent field. */
record Fields(JsonObject json) {
  boolean has(String name) {
    return json.has(name) && !json.get(name).isJsonNull();
  }

  String text(String name) {
    return required(name).getAsString();
  }

  String text(String name, String fallback) {
    return has(name) ? text(name) : fallback;
  }

  int integer(String name) {
    return required(name).getAsInt();
  }

  long number(String name) {
    return required(name).getAsLong();
  }

  boolean flag(String name, boolean fallback) {
    return has(name) ? required(name).getAsBoolean() : fallback;
  }

  Resource amount(String name) {
    return Amounts.parse(required(name).getAsJsonObject());
  }

  Fields object(String name) {
    return new Fields(required(name).getAsJsonObject());
  }

  List<String> texts(String name) {
    return list(name, JsonElement::getAsString);
  }

  List<Fields> objects(String name) {
    return list(name, element -> new Fields(element.getAsJsonObject()));
  }

  <T> Map<String, T> map(String name, Function<JsonElement, T> convert) {
    Map<String, T> values = new LinkedHashMap<>();
    if (has(name)) {
      for (Map.Entry<String, JsonElement> entry : json.getAsJsonObject(name).entrySet()) {
        values.put(entry.getKey(), convert.apply(entry.getValue()));
      }
    }
    return values;
  }

  <T> List<T> list(String name, Function<JsonElement, T> convert) {
    List<T> values = new ArrayList<>();
    if (has(name)) {
      json.getAsJsonArray(name).forEach(element -> values.add(convert.apply(element)));
    }
    return values;
  }

  private JsonElement required(String name) {
    if (!has(name)) {
      throw new IllegalArgumentException("no \"" + name + "\" in " + json);
    }
    return json.get(name);
  }
}
