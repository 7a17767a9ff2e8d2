package example;

import dev.ferrule.Blob;
import dev.ferrule.DeadlineException;
import dev.ferrule.OverloadedException;
import dev.ferrule.Session;
import java.util.Map;
import org.springframework.boot.health.contributor.AbstractHealthIndicator;
import org.springframework.boot.health.contributor.Health;
import org.springframework.stereotype.Component;

/** The model is up if it runs on made-up inputs. Use a real row if yours refuses those. */
@Component
class ModelHealthIndicator extends AbstractHealthIndicator {
  private final Session session;
  private final ModelProperties model;

  ModelHealthIndicator(Session session, ModelProperties model) {
    this.session = session;
    this.model = model;
  }

  @Override
  protected void doHealthCheck(Health.Builder health) {
    health.up().withDetail("generation", session.generation());
    Map<String, Blob> sample = session.sample();
    try {
      session.run(sample, model.timeout()).close();
    } catch (OverloadedException | DeadlineException busy) {
      // Taking a busy instance out of service would only overload the others.
      health.withDetail("busy", true);
    } finally {
      sample.values().forEach(Blob::close);
    }
  }
}
