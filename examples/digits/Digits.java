import dev.ferrule.Blob;
import dev.ferrule.Outputs;
import dev.ferrule.Session;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Locale;
import java.util.Map;

/**
 * Usage: Digits MODEL IMAGES. Prints the digit in each image, and how sure the model is. Each line
 * of IMAGES is the true digit and then 64 pixels.
 */
public final class Digits {
  private Digits() {}

  public static void main(String[] arguments) throws IOException {
    try (Session session = Session.open(Path.of(arguments[0]))) {
      for (String line : Files.readAllLines(Path.of(arguments[1]))) {
        String[] numbers = line.split(" ");
        float[] pixels = new float[64];
        for (int i = 0; i < pixels.length; i++) {
          pixels[i] = Float.parseFloat(numbers[i + 1]);
        }
        try (Blob input = Blob.of(pixels, 1, 64);
            Outputs outputs = session.run(Map.of("pixels", input))) {
          int digit = (int) outputs.get("label").toLongArray()[0];
          float chance = outputs.get("probabilities").toFloatArray()[digit];
          System.out.printf(Locale.ROOT, "%d %.6f%n", digit, chance);
        }
      }
    }
  }
}
