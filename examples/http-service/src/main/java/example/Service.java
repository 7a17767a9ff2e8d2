package example;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.sun.net.httpserver.HttpExchange;
import com.sun.net.httpserver.HttpServer;
import dev.ferrule.FerruleException;
import java.io.IOException;
import java.net.InetAddress;
import java.net.InetSocketAddress;
import java.nio.file.Path;
import java.time.Duration;
import java.util.Arrays;
import java.util.concurrent.ExecutorService;
import java.util.concurrent.Executors;
import java.util.stream.Collectors;

/** Serves MiniLM vectors on loopback: {@code Service FOLDER PORT}. */
public final class Service implements AutoCloseable {
  private static final int MAX_BODY = 64 << 10;

  private final Path folder;
  private final Duration timeout;
  private final Embedder embedder;
  private final HttpServer server;
  private final ExecutorService threads = Executors.newFixedThreadPool(128);

  Service(Path folder, int port, Duration timeout) throws IOException {
    this.folder = folder;
    this.timeout = timeout;
    embedder = new Embedder(folder);
    server = HttpServer.create(new InetSocketAddress(InetAddress.getLoopbackAddress(), port), 256);
    server.createContext("/", this::handle);
    server.setExecutor(threads);
    server.start();
  }

  public static void main(String[] arguments) throws IOException {
    if (arguments.length != 2) {
      System.err.println(
          "usage: Service FOLDER PORT, with a sentence-transformers model in FOLDER");
      System.exit(2);
    }
    Service service =
        new Service(Path.of(arguments[0]), Integer.parseInt(arguments[1]), Duration.ofSeconds(2));
    System.out.println("Listening on localhost:" + service.port());
  }

  int port() {
    return server.getAddress().getPort();
  }

  private void handle(HttpExchange exchange) throws IOException {
    try {
      switch (exchange.getRequestMethod() + " " + exchange.getRequestURI().getPath()) {
        case "POST /embed" -> embed(exchange);
        case "POST /reload" -> {
          embedder.session.reload(folder);
          answer(exchange, 200, "{\"generation\": " + embedder.session.generation() + "}");
        }
        case "GET /stats" ->
            answer(
                exchange,
                200,
                embedder.session.stats().entrySet().stream()
                    .map(stat -> "\"" + stat.getKey() + "\": " + stat.getValue())
                    .collect(Collectors.joining(", ", "{", "}")));
        default -> answer(exchange, 404, "try POST /embed, POST /reload or GET /stats");
      }
    } catch (FerruleException e) {
      int code =
          switch (e.status()) {
            case OVERLOADED -> 503;
            case DEADLINE -> 504;
            case BAD_MODEL, NOT_FOUND, SPEC_MISMATCH -> 422;
            default -> 500;
          };
      answer(exchange, code, e.getMessage());
    } finally {
      exchange.close();
    }
  }

  private void embed(HttpExchange exchange) throws IOException {
    byte[] body = exchange.getRequestBody().readNBytes(MAX_BODY + 1);
    if (body.length > MAX_BODY) {
      answer(exchange, 413, "the text may take at most " + MAX_BODY + " bytes");
      return;
    }
    Embedder.Embedding result = embedder.embed(new String(body, UTF_8), timeout);
    answer(
        exchange,
        200,
        "{\"generation\": "
            + result.generation()
            + ", \"vector\": "
            + Arrays.toString(result.vector())
            + "}");
  }

  private static void answer(HttpExchange exchange, int code, String text) throws IOException {
    byte[] body = (text + "\n").getBytes(UTF_8);
    exchange
        .getResponseHeaders()
        .set("Content-Type", code == 200 ? "application/json" : "text/plain; charset=utf-8");
    exchange.sendResponseHeaders(code, body.length);
    exchange.getResponseBody().write(body);
  }

  @Override
  public void close() {
    server.stop(0);
    threads.shutdown();
    embedder.session.close();
  }
}
