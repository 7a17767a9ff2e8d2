package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;

import java.io.File;
import java.io.IOException;
import java.lang.reflect.Executable;
import java.lang.reflect.Field;
import java.lang.reflect.Member;
import java.lang.reflect.Modifier;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.TreeSet;
import java.util.function.Function;
import java.util.function.ToIntFunction;
import java.util.regex.MatchResult;
import java.util.regex.Pattern;
import java.util.stream.Collectors;
import org.junit.jupiter.api.Tag;
import org.junit.jupiter.api.Test;

/** The public names only grow, and the numbers are those of the C header. */
@Tag("once")
class ApiTest {
  private static final Path RECORD = FerruleTest.ROOT.resolve("jni/java/public-api.txt");
  private static final File SOURCES =
      FerruleTest.ROOT.resolve("jni/java/src/main/java/dev/ferrule").toFile();

  private static void describe(Class<?> type, Set<String> lines) {
    if (!Modifier.isPublic(type.getModifiers())) {
      return;
    }
    lines.add(type.toGenericString() + " extends " + type.getGenericSuperclass().getTypeName());
    for (Type implemented : type.getGenericInterfaces()) {
      lines.add(type.getName() + " implements " + implemented.getTypeName());
    }
    List<Member> members = new ArrayList<>(List.of(type.getDeclaredConstructors()));
    members.addAll(List.of(type.getDeclaredMethods()));
    members.addAll(List.of(type.getDeclaredFields()));
    for (Member member : members) {
      if ((member.getModifiers() & (Modifier.PUBLIC | Modifier.PROTECTED)) != 0) {
        String line =
            member instanceof Executable code
                ? code.toGenericString()
                : ((Field) member).toGenericString();
        lines.add(
            type.getName() + ": " + line.replace(type.getName() + ".", "").replace("public ", ""));
      }
    }
    Arrays.stream(type.getDeclaredClasses()).forEach(nested -> describe(nested, lines));
  }

  @Test
  void thePublicApiIsTheRecordedOne() throws Exception {
    Set<String> found = new TreeSet<>();
    for (String file : SOURCES.list()) {
      if (!file.equals("package-info.java")) {
        describe(Class.forName("dev.ferrule." + file.replace(".java", "")), found);
      }
    }
    found =
        new TreeSet<>(
            found.stream()
                .map(line -> line.replaceAll("dev\\.ferrule\\.|java\\.lang\\.", ""))
                .toList());
    Set<String> lost = new TreeSet<>(Files.readAllLines(RECORD));
    lost.removeAll(found);
    assertEquals(Set.of(), lost, "public names may not be removed or changed");
    if (Boolean.getBoolean("ferrule.record")) {
      Files.write(RECORD, found);
    }
    found.removeAll(Files.readAllLines(RECORD));
    assertEquals(Set.of(), found, "if these are meant to be public, run `make record-java`");
  }

  @Test
  void aParameterIsNullableExactlyWhereItsJavadocAllowsNull() throws IOException {
    Pattern method =
        Pattern.compile("(?s)/\\*\\*((?:(?!\\*/).)*+)\\*/\\s*public [^(;{]*\\(([^)]*)\\)");
    Pattern tag = Pattern.compile("@param (\\w+) ((?:\\{@|[^@])*+)");
    int nullable = 0;
    for (File file : SOURCES.listFiles()) {
      for (MatchResult found : method.matcher(Files.readString(file.toPath())).results().toList()) {
        String javadoc = found.group(1).replaceAll("\\s+\\*?\\s*", " ");
        for (MatchResult parameter : tag.matcher(javadoc).results().toList()) {
          boolean isMarked =
              found
                  .group(2)
                  .matches("(?s).*@Nullable \\w+(<[^>]*>)? " + parameter.group(1) + "\\b.*");
          assertEquals(parameter.group(2).contains("or null"), isMarked, found.group());
          nullable += isMarked ? 1 : 0;
        }
      }
    }
    assertTrue(nullable > 20);
  }

  private static Map<String, Integer> constants(String section) throws IOException {
    String header = Files.readString(FerruleTest.ROOT.resolve("include/ferrule.h"));
    int start = header.indexOf("/* " + section);
    return Pattern.compile("FERRULE_(?:KIND_)?(\\w+) = (\\d+)")
        .matcher(header.substring(start, header.indexOf("};", start)))
        .results()
        .filter(match -> !match.group(1).equals("OK"))
        .collect(
            Collectors.toMap(match -> match.group(1), match -> Integer.valueOf(match.group(2))));
  }

  private static <E extends Enum<E>> void assertMatches(
      String section, E[] values, ToIntFunction<E> code, Function<Integer, E> decode)
      throws IOException {
    assertEquals(
        constants(section),
        Arrays.stream(values).collect(Collectors.toMap(E::name, code::applyAsInt)));
    Arrays.stream(values)
        .forEach(value -> assertEquals(value, decode.apply(code.applyAsInt(value))));
  }

  @Test
  void theEnumsMatchTheHeader() throws IOException {
    assertMatches("Statuses", Status.values(), Status::code, Status::of);
    assertMatches("Dtypes", DType.values(), DType::code, DType::orNull);
    assertMatches("Kinds", Kind.values(), kind -> kind.ordinal() + 1, Kind::of);
    assertEquals(Native.ABI_VERSION, constants("Others").get("ABI_VERSION"));
    for (Status status : Status.values()) {
      // A stale handle is how the library knows an object that was closed.
      assertEquals(
          status == Status.BAD_HANDLE ? Status.CLOSED : status, status.exception("").status());
    }
  }
}
