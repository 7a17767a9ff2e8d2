package dev.ferrule.bench;

import dev.ferrule.Blob;
import dev.ferrule.ImageOptions;
import dev.ferrule.ImageTransform;
import java.awt.Graphics2D;
import java.awt.RenderingHints;
import java.awt.image.BufferedImage;
import java.awt.image.DataBufferByte;
import java.io.ByteArrayInputStream;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.util.List;
import java.util.Random;
import java.util.concurrent.Callable;
import javax.imageio.ImageIO;

/** A 500×375 JPEG, the usual size in ImageNet, to 224×224 planar floats on one thread. */
final class Images {
  private static final int SIDE = 224;

  private Images() {}

  static Callable<Object> decode(boolean isOurs) throws IOException {
    ImageIO.setUseCache(false);
    byte[] jpeg = photo();
    if (!isOurs) {
      return () -> withImageIo(jpeg);
    }
    ImageOptions options = new ImageOptions().width(SIDE).height(SIDE).threads(1);
    ImageTransform transform =
        new ImageTransform(
            options.filter(ImageOptions.Filter.LINEAR).color(ImageOptions.Color.BGR));
    // The blob is the result, so it stays open until the next call.
    Blob[] last = {Blob.absent()};
    return () -> {
      last[0].close();
      return last[0] = transform.apply(List.of(jpeg));
    };
  }

  private static float[] withImageIo(byte[] jpeg) throws IOException {
    BufferedImage small = new BufferedImage(SIDE, SIDE, BufferedImage.TYPE_3BYTE_BGR);
    Graphics2D canvas = small.createGraphics();
    canvas.setRenderingHint(
        RenderingHints.KEY_INTERPOLATION, RenderingHints.VALUE_INTERPOLATION_BILINEAR);
    canvas.drawImage(ImageIO.read(new ByteArrayInputStream(jpeg)), 0, 0, SIDE, SIDE, null);
    canvas.dispose();
    byte[] pixels = ((DataBufferByte) small.getRaster().getDataBuffer()).getData();
    float[] planes = new float[pixels.length];
    for (int channel = 0; channel < 3; channel++) {
      for (int at = 0; at < SIDE * SIDE; at++) {
        planes[channel * SIDE * SIDE + at] = pixels[3 * at + channel] & 0xff;
      }
    }
    return planes;
  }

  /** Smooth waves of colour plus noise, which compress about as a photograph does. */
  private static byte[] photo() throws IOException {
    BufferedImage image = new BufferedImage(500, 375, BufferedImage.TYPE_INT_RGB);
    Random random = new Random(0);
    for (int y = 0; y < image.getHeight(); y++) {
      for (int x = 0; x < image.getWidth(); x++) {
        int grain = random.nextInt(40);
        int pixel = 0;
        for (int channel = 1; channel <= 3; channel++) {
          pixel =
              pixel << 8 | grain + (int) (105 + 100 * Math.sin(x / (17.0 * channel) + y / 29.0));
        }
        image.setRGB(x, y, pixel);
      }
    }
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    ImageIO.write(image, "jpeg", file);
    return file.toByteArray();
  }
}
