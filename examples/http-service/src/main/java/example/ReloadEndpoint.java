package example;

import dev.ferrule.FerruleException;
import dev.ferrule.Session;
import java.util.Map;
import org.springframework.boot.actuate.endpoint.annotation.Endpoint;
import org.springframework.boot.actuate.endpoint.annotation.WriteOperation;
import org.springframework.boot.actuate.endpoint.web.WebEndpointResponse;
import org.springframework.http.HttpStatus;
import org.springframework.stereotype.Component;

/** Loads {@code model.path} again while requests go on. If that fails, the old model stays. */
@Component
@Endpoint(id = "reload")
class ReloadEndpoint {
  private final Session session;
  private final ModelProperties model;

  ReloadEndpoint(Session session, ModelProperties model) {
    this.session = session;
    this.model = model;
  }

  @WriteOperation
  public WebEndpointResponse<Map<String, Object>> reload() {
    try {
      session.reload(model.path().toPath());
      return new WebEndpointResponse<>(Map.of("generation", session.generation()));
    } catch (FerruleException refused) {
      return new WebEndpointResponse<>(
          Map.of("generation", session.generation(), "error", refused.getMessage()),
          HttpStatus.UNPROCESSABLE_CONTENT.value());
    }
  }
}
