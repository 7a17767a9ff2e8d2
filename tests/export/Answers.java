import dev.ferrule.Blob;
import dev.ferrule.DType;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.stream.Collectors;

/**
 * Usage: Answers PACKAGE rows|sentences|images FILE. Checks a package, runs it on the lines of the
 * file, and prints each output's name and values on a line, with tabs between them.
 */
final class Answers {
  public static void main(String[] arguments) throws IOException {
    List<String> lines = Files.readAllLines(Path.of(arguments[2]));
    try (Session session = Session.open(Path.of(arguments[0]));
        Outputs outputs = run(session, arguments[1], lines)) {
      session.check();
      for (int position = 0; position < session.outputs().size(); position++) {
        System.out.println(
            session.outputs().get(position).name() + "\t" + values(outputs.get(position)));
      }
    }
  }

  private static Outputs run(Session session, String kind, List<String> lines) throws IOException {
    if (kind.equals("rows")) {
      return session.runRows(rows(lines));
    }
    try (Blob input =
        kind.equals("images") ? files(lines) : Blob.of(lines.toArray(String[]::new))) {
      return session.run(Map.of(session.inputs().get(0).name(), input));
    }
  }

  private static List<Map<String, Object>> rows(List<String> lines) {
    String[] names = lines.get(0).split("\t");
    List<Map<String, Object>> rows = new ArrayList<>();
    for (String line : lines.subList(1, lines.size())) {
      String[] cells = line.split("\t", -1);
      Map<String, Object> row = new HashMap<>();
      for (int column = 0; column < names.length; column++) {
        row.put(names[column], cells[column].isEmpty() ? null : cells[column]);
      }
      rows.add(row);
    }
    return rows;
  }

  private static Blob files(List<String> paths) throws IOException {
    byte[][] files = new byte[paths.size()][];
    for (int position = 0; position < files.length; position++) {
      files[position] = Files.readAllBytes(Path.of(paths.get(position)));
    }
    return Blob.ofRawStrings(files, files.length);
  }

  private static String values(Blob blob) {
    if (blob.dtype() == DType.STRING) {
      return String.join("\t", blob.toStringArray());
    }
    return Arrays.stream(blob.toDoubleArray())
        .mapToObj(Double::toString)
        .collect(Collectors.joining("\t"));
  }
}
