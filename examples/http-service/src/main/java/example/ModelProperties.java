package example;

import java.io.File;
import java.time.Duration;
import java.util.Map;
import java.util.Objects;
import org.springframework.boot.context.properties.ConfigurationProperties;
import org.springframework.util.unit.DataSize;

/**
 * The settings under {@code model}.
 *
 * @param path the model's file or folder
 * @param name the {@code model} tag of the metrics
 * @param timeout the longest that a request may wait and run
 * @param maxBody the largest request
 * @param options Ferrule's session options, by key
 */
@ConfigurationProperties("model")
record ModelProperties(
    File path, String name, Duration timeout, DataSize maxBody, Map<String, String> options) {
  ModelProperties {
    Objects.requireNonNull(path, "set model.path to a model's file or folder");
  }
}
