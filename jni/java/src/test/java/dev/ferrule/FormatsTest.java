package dev.ferrule;

import static org.junit.jupiter.api.Assertions.assertArrayEquals;
import static org.junit.jupiter.api.Assertions.assertEquals;
import static org.junit.jupiter.api.Assertions.assertTrue;
import static org.junit.jupiter.api.Assumptions.assumeTrue;

import java.awt.image.BufferedImage;
import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.Optional;
import java.util.OptionalInt;
import javax.imageio.ImageIO;
import org.junit.jupiter.api.Test;
import org.junit.jupiter.api.io.TempDir;

/** Caffe nets, inner blobs, images and packages. */
class FormatsTest extends FerruleTest {
  private static final Path NET = MODELS.resolve("convnet.prototxt");
  private static final Path WEIGHTS = MODELS.resolve("convnet.caffemodel");

  @TempDir Path folder;

  /** A picture whose pixel at (x, y) is red x, green y and blue 200. */
  static byte[] png(int width, int height) throws IOException {
    BufferedImage image = new BufferedImage(width, height, BufferedImage.TYPE_INT_RGB);
    for (int at = 0; at < width * height; at++) {
      image.setRGB(at % width, at / width, at % width << 16 | at / width << 8 | 200);
    }
    ByteArrayOutputStream file = new ByteArrayOutputStream();
    ImageIO.write(image, "png", file);
    return file.toByteArray();
  }

  @Test
  void aCaffeNetOpensFromFilesOrBytesAndConvertsToOnnx() {
    Path converted = folder.resolve("net.onnx");
    Session session = closing(Session.open(NET, oneThread().weights(WEIGHTS).expose("scores")));
    assertTrue(session.innerNames().containsAll(List.of("conv", "pool")));
    Map<String, Blob> data = closingAll(session.sample());
    Outputs outputs = closing(session.run(data));
    double[] scores = outputs.get("scores").toDoubleArray();
    double total = Arrays.stream(scores).map(Math::exp).sum();
    double[] softmax = Arrays.stream(scores).map(score -> Math.exp(score) / total).toArray();
    Session fromBytes =
        closing(Session.open(bytes(NET), oneThread().weights(bytes(WEIGHTS)).saveOnnx(converted)));
    for (Session each : List.of(session, fromBytes, closing(Session.open(converted)))) {
      assertArrayEquals(softmax, closing(each.run(data)).get("prob").toDoubleArray(), 1e-5);
    }
  }

  @Test
  void theLayersAfterAnInnerBlobDoNotRun() {
    Session session = open("late_failure", oneThread().expose("doubled"));
    fails(EngineException.class, () -> session.run(x(50, 1, 2, 3)));
    assertArrayEquals(
        new float[] {100, 2, 4, 6}, floats(session.run(x(50, 1, 2, 3), List.of("doubled"))));
  }

  @Test
  void imagesBecomeOneTensor() throws IOException {
    ImageOptions options =
        new ImageOptions()
            .cropWidth(2)
            .cropHeight(1)
            .mirror(true)
            .color(ImageOptions.Color.BGR)
            .mean(100, 0, 0)
            .scale(0.5);
    ImageTransform transform = closing(new ImageTransform(options));
    assertEquals("bgr", transform.options().get("color"));
    Blob batch = closing(transform.apply(List.of(png(4, 3), png(6, 5))));
    assertArrayEquals(new long[] {2, 3, 1, 2}, batch.shape());
    assertArrayEquals(
        new float[] {50, 50, 0.5f, 0.5f, 1, 0.5f, 50, 50, 1, 1, 1.5f, 1}, batch.toFloatArray());
    Blob pixels =
        closing(Blob.ofBytes(DType.UINT8, new byte[] {2, 4, (byte) 200, 6, 8, 100}, 1, 2, 3));
    assertArrayEquals(
        new float[] {0, 50, 4, 2, 3, 1}, closing(transform.apply(pixels)).toFloatArray());
  }

  @Test
  void aSessionWithATransformTakesFilesAndHasLabels() throws IOException {
    ImageOptions recipe = new ImageOptions().like(ImageOptions.Recipe.OPENCV).mean(1, 2, 3);
    SessionOptions options = oneThread().image(recipe).labels("logits", "blue", "green", "red");
    Session session = closing(Session.open(MODELS.resolve("image_folder/model.onnx"), options));
    assertTrue(session.inputs().get(0).takesImages());
    assertEquals(List.of("blue", "green", "red"), session.outputs().get(0).labels());
    byte[][] files = {bytes(MODELS.resolve("colours.png")), bytes(MODELS.resolve("cat.jpg"))};
    Blob batch = closing(Blob.ofRawStrings(files, files.length));
    Outputs outputs = closing(session.run(Map.of("pixel_values", batch)));
    assertArrayEquals(new float[] {29, 18, 7}, outputs.get(0).toArray(float[][].class)[0], 1e-3f);
    assertArrayEquals(new int[] {0, 2}, outputs.get(0).argmax());

    Blob text = closing(Blob.of(new byte[] {'h', 'i'}));
    FerruleException failure =
        fails(ArgumentException.class, () -> session.run(Map.of("pixel_values", text)), "image 0");
    assertEquals(Optional.of("pixel_values"), failure.input());
  }

  @Test
  void aBadImageIsReportedByItsIndex() throws IOException {
    ImageTransform transform = closing(new ImageTransform(new ImageOptions().maxPixels(20)));
    byte[] good = png(4, 4);
    for (byte[] bad : Arrays.asList(Arrays.copyOf(good, 40), png(5, 5), new byte[0], null)) {
      FerruleException failure =
          fails(FerruleException.class, () -> transform.apply(Arrays.asList(good, bad)));
      assertEquals(OptionalInt.of(1), failure.index());
    }
  }

  @Test
  void aPackageCarriesNamesSpecsOptionsATransformAndItsOwnCheck() {
    Path zip = folder.resolve("net.zip");
    PackageOptions options =
        new PackageOptions()
            .name("net")
            .rename("data", "image")
            .dims("image", Dimension.of("n"), Dimension.of(3), Dimension.of(8), Dimension.of(8))
            .testInput("0", "image", closing(Blob.of(ramp(192), 1, 3, 8, 8)));
    ImageTransform transform = closing(new ImageTransform(new ImageOptions().width(8).height(8)));
    Ferrule.pack(NET, zip, options, oneThread().weights(WEIGHTS), transform);
    Session session = closing(Session.open(zip));
    assertEquals("image: float32[n, 3, 8, 8]", session.inputs().get(0).toString());
    assertEquals(1, session.stats().get("threads"));
    assertEquals(transform.options(), closing(session.transform().orElseThrow()).options());
    assertEquals(1, session.check());
    assertEquals(Optional.empty(), open("relu").transform());
    fails(ModelException.class, () -> Session.open(Arrays.copyOf(bytes(zip), 300)));
  }

  @Test
  void aFlippedByteInAPackageIsNamed() throws IOException {
    Path pack = folder.resolve("mlp");
    Ferrule.pack(model("mlp"), pack, new PackageOptions());
    Path file = pack.resolve("0/data/model.onnx");
    byte[] model = bytes(file);
    model[model.length / 2] ^= 1;
    Files.write(file, model);
    fails(ModelException.class, () -> Session.open(pack), "model.onnx");
  }

  @Test
  void aTorchScriptPackageShowsItsSpecsButDoesNotRun() {
    String data = System.getenv("FERRULE_TEST_DATA");
    assumeTrue(data != null, "FERRULE_TEST_DATA is not set");
    Session session =
        closing(Session.open(Path.of(data, "neuropod/torchscript_addition_model_single_output")));
    assertEquals("x", session.inputs().get(0).name());
    Map<String, Blob> ones = closingAll(session.sample(2));
    fails(UnsupportedException.class, () -> session.run(ones), "export");
  }
}
