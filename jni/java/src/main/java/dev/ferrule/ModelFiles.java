package dev.ferrule;

import java.io.IOException;
import java.io.InputStream;
import java.nio.file.Files;
import java.nio.file.NoSuchFileException;
import java.nio.file.Path;

/**
 * Reads models that the core cannot open by path: resources, and files on Java's other file
 * systems.
 */
final class ModelFiles {
  private ModelFiles() {}

  static byte[] read(Path path) {
    try {
      return Files.readAllBytes(path);
    } catch (IOException e) {
      Status status = e instanceof NoSuchFileException ? Status.NOT_FOUND : Status.IO;
      throw status.exception("cannot read \"" + path.toUri() + "\": " + e).causedBy(e);
    }
  }

  static byte[] resource(ClassLoader loader, String name) {
    try (InputStream in = loader.getResourceAsStream(name.replaceFirst("^/", ""))) {
      if (in == null) {
        throw new NotFoundException("there is no resource \"" + name + "\" on the class path");
      }
      return in.readAllBytes();
    } catch (IOException e) {
      throw new IoException("cannot read the resource \"" + name + "\": " + e).causedBy(e);
    }
  }
}
