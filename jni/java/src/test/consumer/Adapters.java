package app;

import dev.ferrule.Session;
import dev.ferrule.langchain4j.FerruleEmbeddingModel;
import dev.ferrule.micrometer.FerruleMetrics;
import io.micrometer.core.instrument.MeterRegistry;
import io.micrometer.core.instrument.simple.SimpleMeterRegistry;
import java.nio.file.Path;

/** Runs {@link App}, and then both adapters on the text model that the argument names. */
public final class Adapters {
  private Adapters() {}

  public static void main(String[] arguments) {
    App.main(arguments);
    MeterRegistry registry = new SimpleMeterRegistry();
    try (Session session = Session.open(Path.of(arguments[0]))) {
      new FerruleMetrics(session, "text").bindTo(registry);
      int length = new FerruleEmbeddingModel(session).embed("the cat").content().dimension();
      System.out.println(length + " " + registry.get("ferrule.runs").functionCounter().count());
    }
  }
}
