import static java.nio.charset.StandardCharsets.UTF_8;

import dev.ferrule.Blob;
import dev.ferrule.DType;
import dev.ferrule.Ferrule;
import dev.ferrule.FerruleException;
import dev.ferrule.Kind;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import dev.ferrule.SessionOptions;
import dev.ferrule.TensorSpec;
import java.io.BufferedInputStream;
import java.io.ByteArrayOutputStream;
import java.io.FileDescriptor;
import java.io.FileInputStream;
import java.io.FileOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.io.UncheckedIOException;
import java.nio.ByteBuffer;
import java.nio.ByteOrder;
import java.nio.file.Files;
import java.nio.file.Path;
import java.time.Duration;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.Consumer;
import java.util.function.Function;
import java.util.function.Supplier;

/** Serves the conformance suite through the Java API. wire.py describes the format. */
final class Driver {
  private enum Tag {
    TENSOR,
    SEQUENCE,
    MAP,
    ABSENT,
    COO,
    CSR,
    ZEROS
  }

  private static final int OPEN = 1;
  private static final int RUN = 2;

  private final InputStream commands;
  private final ByteArrayOutputStream answer = new ByteArrayOutputStream();
  private final List<Blob> made = new ArrayList<>();
  private Session session;

  private Driver(InputStream commands) {
    this.commands = commands;
  }

  public static void main(String[] args) throws IOException {
    InputStream pipe =
        new FileInputStream(FileDescriptor.in) {
          /** Wine cannot tell how much a pipe holds. */
          @Override
          public int available() {
            return 0;
          }
        };
    try (InputStream commands = new BufferedInputStream(pipe);
        OutputStream answers = new FileOutputStream(FileDescriptor.out)) {
      Driver driver = new Driver(commands);
      for (byte[] command; (command = commands.readNBytes(8)).length > 0; ) {
        answers.write(driver.serve(command[0]));
      }
    }
  }

  private byte[] serve(int command) throws IOException {
    answer.reset();
    put(0);
    try {
      switch (command) {
        case OPEN -> open();
        case RUN -> run();
        default -> close();
      }
    } catch (FerruleException e) {
      answer.reset();
      put(e.status().code());
      put(e.getMessage());
    } finally {
      made.forEach(Blob::close);
      made.clear();
    }
    return answer.toByteArray();
  }

  private void open() throws IOException {
    Path path = Path.of(text());
    boolean fromBytes = number() != 0;
    SessionOptions options = new SessionOptions();
    list(() -> Map.entry(text(), text())).forEach(e -> options.set(e.getKey(), e.getValue()));
    session =
        fromBytes ? Session.open(Files.readAllBytes(path), options) : Session.open(path, options);
    put(session.inputs(), this::put);
    put(session.outputs(), this::put);
  }

  private void run() {
    List<Map.Entry<String, Supplier<Blob>>> given = list(() -> Map.entry(text(), value()));
    List<String> names = list(this::text);
    long micros = number();
    long times = number();

    Map<String, Blob> inputs = new LinkedHashMap<>();
    given.forEach(input -> inputs.put(input.getKey(), input.getValue().get()));
    Duration timeout = micros == 0 ? null : Duration.ofNanos(1000 * micros);
    for (long left = times; left > 0; left--) {
      try (Outputs outputs = session.run(inputs, names.isEmpty() ? null : names, null, timeout)) {
        // Read the outputs in every round, because reading could leak too.
        answer.reset();
        put(0);
        put(
            outputs.names(),
            name -> {
              put(name);
              put(outputs.get(name));
            });
      }
    }
  }

  private void close() {
    if (session != null) {
      session.close();
    }
    session = null;
    put(Ferrule.counters().liveHandles());
  }

  /**
   * Parses a value now but makes its blob later, so that a failure cannot leave a command half
   * read.
   */
  private Supplier<Blob> value() {
    Tag tag = Tag.values()[(int) number() - 1];
    DType dtype = tag == Tag.TENSOR || tag == Tag.ZEROS ? dtype() : null;
    long[] shape = dtype != null || tag == Tag.COO || tag == Tag.CSR ? shape() : null;
    Supplier<Blob> maker =
        switch (tag) {
          case TENSOR -> tensor(dtype, shape);
          case ZEROS -> () -> Blob.zeros(dtype, shape);
          case ABSENT -> Blob::absent;
          case SEQUENCE -> combined(number(), Blob::sequence);
          case MAP -> combined(2, parts -> Blob.map(parts.get(0), parts.get(1)));
          case COO -> combined(2, parts -> Blob.sparseCoo(parts.get(0), parts.get(1), shape));
          case CSR -> combined(3, p -> Blob.sparseCsr(p.get(0), p.get(1), p.get(2), shape));
        };
    return () -> {
      Blob blob = maker.get();
      made.add(blob);
      return blob;
    };
  }

  private Supplier<Blob> combined(long count, Function<List<Blob>, Blob> combine) {
    List<Supplier<Blob>> parts = list(count, this::value);
    return () -> combine.apply(parts.stream().map(Supplier::get).toList());
  }

  /** Goes through Java's own types where it has them, as a user would. */
  private Supplier<Blob> tensor(DType dtype, long[] shape) {
    if (dtype == DType.STRING) {
      String[] texts = list(this::text).toArray(String[]::new);
      return () -> Blob.of(texts, shape);
    }
    byte[] bytes = bytes(number());
    ByteBuffer buffer = little(bytes);
    return switch (dtype) {
      case FLOAT32 -> {
        float[] floats = new float[bytes.length / 4];
        buffer.asFloatBuffer().get(floats);
        yield () -> Blob.of(floats, shape);
      }
      case FLOAT64 -> () -> Blob.of(buffer.asDoubleBuffer(), shape);
      case INT64 -> () -> Blob.of(buffer.asLongBuffer(), shape);
      case INT32 -> () -> Blob.of(buffer.asIntBuffer(), shape);
      case INT16 -> () -> Blob.of(buffer.asShortBuffer(), shape);
      case INT8 -> () -> Blob.of(bytes, shape);
      default -> () -> Blob.ofBytes(dtype, bytes, shape);
    };
  }

  private void put(Blob blob) {
    switch (blob.kind()) {
      case TENSOR -> putTensor(blob);
      case OPTIONAL -> put(Tag.ABSENT);
      default -> {
        List<Blob> parts = blob.parts();
        try {
          putComposite(blob, parts);
        } finally {
          parts.forEach(Blob::close);
        }
      }
    }
  }

  private void putComposite(Blob blob, List<Blob> parts) {
    if (blob.kind() == Kind.SEQUENCE) {
      put(Tag.SEQUENCE);
      put(parts.size());
      if (!parts.isEmpty() && parts.get(0).kind() == Kind.MAP) {
        List<Blob> columns = parts.get(0).parts();
        Class<?> key = columns.get(0).dtype() == DType.STRING ? String.class : Long.class;
        columns.forEach(Blob::close);
        blob.toMaps(key, Float.class).forEach(this::putMap);
        return;
      }
    } else if (blob.kind() == Kind.MAP) {
      put(Tag.MAP);
    } else {
      put(parts.size() == 2 ? Tag.COO : Tag.CSR);
      put(blob.shape());
    }
    parts.forEach(this::put);
  }

  private void putMap(Map<?, Float> map) {
    try (Blob blob = Blob.map(map)) {
      put(blob);
    }
  }

  private void putTensor(Blob blob) {
    put(Tag.TENSOR);
    put(blob.dtype().code());
    put(blob.shape());
    if (blob.dtype() == DType.STRING) {
      put(List.of(blob.toStringArray()), this::put);
      return;
    }
    ByteBuffer elements = little(new byte[(int) blob.byteSize()]);
    switch (blob.dtype()) {
      case FLOAT32 -> elements.asFloatBuffer().put(blob.toFloatArray());
      case FLOAT64 -> elements.asDoubleBuffer().put(blob.toDoubleArray());
      case INT64 -> elements.asLongBuffer().put(blob.toLongArray());
      case INT32 -> elements.asIntBuffer().put(blob.toIntArray());
      case INT16 -> elements.asShortBuffer().put(blob.toShortArray());
      case INT8 -> elements.put(blob.toByteArray());
      default -> elements.put(blob.toRawBytes());
    }
    put(elements.array());
  }

  private void put(TensorSpec spec) {
    put(spec.name());
    put(spec.type());
    put(spec.isOptional() ? 1 : 0);
    put(spec.labels(), label -> put(label.toString()));
  }

  private void put(Tag tag) {
    put(tag.ordinal() + 1);
  }

  private void put(long number) {
    answer.writeBytes(little(new byte[8]).putLong(number).array());
  }

  private void put(long[] shape) {
    put(shape.length);
    Arrays.stream(shape).forEach(this::put);
  }

  private void put(byte[] bytes) {
    put(bytes.length);
    answer.writeBytes(bytes);
  }

  private void put(String text) {
    put(text.getBytes(UTF_8));
  }

  private <T> void put(List<T> items, Consumer<T> each) {
    put(items.size());
    items.forEach(each);
  }

  private static ByteBuffer little(byte[] bytes) {
    return ByteBuffer.wrap(bytes).order(ByteOrder.LITTLE_ENDIAN);
  }

  private byte[] bytes(long size) {
    try {
      return commands.readNBytes((int) size);
    } catch (IOException e) {
      throw new UncheckedIOException(e);
    }
  }

  private long number() {
    return little(bytes(8)).getLong();
  }

  private String text() {
    return new String(bytes(number()), UTF_8);
  }

  private DType dtype() {
    long code = number();
    return Arrays.stream(DType.values()).filter(d -> d.code() == code).findAny().orElseThrow();
  }

  private long[] shape() {
    return list(this::number).stream().mapToLong(Long::longValue).toArray();
  }

  private <T> List<T> list(Supplier<T> item) {
    return list(number(), item);
  }

  private static <T> List<T> list(long count, Supplier<T> item) {
    List<T> items = new ArrayList<>();
    while (items.size() < count) {
      items.add(item.get());
    }
    return items;
  }
}
