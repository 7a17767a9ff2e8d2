package dev.ferrule;

import static java.nio.file.LinkOption.NOFOLLOW_LINKS;

import java.io.IOException;
import java.nio.file.FileAlreadyExistsException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.nio.file.attribute.AclEntry;
import java.nio.file.attribute.AclEntryFlag;
import java.nio.file.attribute.AclEntryPermission;
import java.nio.file.attribute.AclEntryType;
import java.nio.file.attribute.FileAttribute;
import java.nio.file.attribute.PosixFilePermission;
import java.nio.file.attribute.PosixFilePermissions;
import java.nio.file.attribute.UserPrincipal;
import java.util.List;
import java.util.Set;

/**
 * A folder that only this user can write to, so that no other can plant code for this process to
 * load.
 */
final class PrivateFolder {
  private static final Set<PosixFilePermission> OWNER_ONLY =
      PosixFilePermissions.fromString("rwx------");

  private record AccessList(String name, List<AclEntry> value)
      implements FileAttribute<List<AclEntry>> {}

  private PrivateFolder() {}

  /** Makes {@code <root>/ferrule-<user>}, or checks the one that is there. */
  static Path under(Path root) throws IOException {
    boolean isUnix = root.getFileSystem().supportedFileAttributeViews().contains("unix");
    Path probe = Files.createTempFile(Files.createDirectories(root), "ferrule", null);
    UserPrincipal user = Files.getOwner(probe);
    Object name =
        isUnix
            ? Files.getAttribute(probe, "unix:uid")
            : user.getName().replaceAll("[^\\p{L}\\p{N}]", "-");
    Files.delete(probe);
    Path folder = root.resolve("ferrule-" + name);
    try {
      Files.createDirectory(
          folder, isUnix ? PosixFilePermissions.asFileAttribute(OWNER_ONLY) : accessFor(user));
    } catch (FileAlreadyExistsException e) {
      if (!Files.isDirectory(folder, NOFOLLOW_LINKS)
          || !user.equals(Files.getOwner(folder, NOFOLLOW_LINKS))
          || (isUnix && !OWNER_ONLY.containsAll(Files.getPosixFilePermissions(folder)))) {
        throw new IOException(folder + " is not a folder that only this user can use", e);
      }
    }
    return folder;
  }

  private static AccessList accessFor(UserPrincipal user) {
    AclEntry everything =
        AclEntry.newBuilder()
            .setType(AclEntryType.ALLOW)
            .setPrincipal(user)
            .setPermissions(AclEntryPermission.values())
            .setFlags(AclEntryFlag.FILE_INHERIT, AclEntryFlag.DIRECTORY_INHERIT)
            .build();
    return new AccessList("acl:acl", List.of(everything));
  }
}
