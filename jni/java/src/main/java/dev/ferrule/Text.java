package dev.ferrule;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.ByteArrayOutputStream;
import java.net.URI;
import java.net.URLEncoder;
import java.nio.file.FileSystems;
import java.nio.file.InvalidPathException;
import java.nio.file.Path;
import java.util.Collection;
import java.util.Objects;

/** Names, paths and options as the UTF-8 of the C ABI. */
final class Text {
  private Text() {}

  static byte[] encode(String text) {
    if (text.indexOf(0) >= 0) {
      throw new ArgumentException("\"" + text.replace("\0", "\\0") + "\" holds a NUL character");
    }
    return text.getBytes(UTF_8);
  }

  static String decode(byte[] bytes) {
    return new String(bytes, UTF_8);
  }

  /** The names, each followed by a NUL. */
  static byte[] join(Collection<String> names) {
    ByteArrayOutputStream joined = new ByteArrayOutputStream();
    for (String name : names) {
      joined.writeBytes(encode(Objects.requireNonNull(name, "a name is null")));
      joined.write(0);
    }
    return joined.toByteArray();
  }

  static boolean isLocal(Path path) {
    return path.getFileSystem() == FileSystems.getDefault();
  }

  /** The inverse of {@link #path}. */
  static Path toPath(String text) {
    try {
      return Path.of(text);
    } catch (InvalidPathException notInThisLocale) {
      // In an ASCII locale, only a URI can carry the other bytes of a name into a Path.
      String absolute =
          text.startsWith("/") ? text : path(Path.of("").toAbsolutePath()) + "/" + text;
      String escaped = URLEncoder.encode(absolute, UTF_8).replace("+", "%20").replace("%2F", "/");
      return Path.of(URI.create("file://" + escaped));
    }
  }

  static String path(Path path) {
    if (!isLocal(path)) {
      throw new ArgumentException(path.toUri() + " is not in the default file system");
    }
    String text = path.toString();
    // In an ASCII locale, which containers often have, only the URI keeps the bytes of a name.
    return text.indexOf('\ufffd') < 0 ? text : path.toUri().getPath();
  }
}
