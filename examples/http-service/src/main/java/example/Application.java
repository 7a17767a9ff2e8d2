package example;

import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import dev.ferrule.micrometer.FerruleMetrics;
import io.micrometer.core.instrument.binder.MeterBinder;
import org.springframework.boot.SpringApplication;
import org.springframework.boot.autoconfigure.SpringBootApplication;
import org.springframework.boot.context.properties.EnableConfigurationProperties;
import org.springframework.context.annotation.Bean;

/** Serves one model over HTTP. */
@SpringBootApplication
@EnableConfigurationProperties(ModelProperties.class)
public class Application {
  public static void main(String[] arguments) {
    SpringApplication.run(Application.class, arguments);
  }

  /** All requests share it. It opens before the port does, so a bad model stops the start. */
  @Bean
  Session session(ModelProperties model) {
    SessionOptions options = new SessionOptions();
    model.options().forEach(options::set);
    return Session.open(model.path().toPath(), options);
  }

  @Bean
  FerruleMetrics sessionMetrics(Session session, ModelProperties model) {
    return new FerruleMetrics(session, model.name());
  }

  @Bean
  MeterBinder nativeMemoryMetrics() {
    return FerruleMetrics.nativeMemory();
  }
}
