/* Usage: digits MODEL IMAGES. Prints the digit in each image, and how sure the model is.
 * Each line of IMAGES is the true digit and then 64 pixels. */
#include <ferrule.h>
#include <stdio.h>
#include <stdlib.h>

enum { PIXELS = 64, DIGITS = 10 };

static ferrule_error error;

static void check(ferrule_status status) {
  if (status == FERRULE_OK) return;
  fprintf(stderr, "%s\n", error.message);
  exit(1);
}

static int read_image(FILE *file, float *pixels) {
  int truth, count = 0;
  if (fscanf(file, "%d", &truth) != 1) return 0;
  while (count < PIXELS && fscanf(file, "%f", &pixels[count]) == 1) count++;
  return count == PIXELS;
}

int main(int argc, char **argv) {
  FILE *images = argc == 3 ? fopen(argv[2], "r") : NULL;
  if (!images) {
    fputs("usage: digits MODEL IMAGES\n", stderr);
    return 2;
  }

  ferrule_session session;
  check(ferrule_session_open(argv[1], (ferrule_options){0}, &session, &error));

  float pixels[PIXELS] = {0};
  ferrule_blob input;
  check(ferrule_blob_borrow(FERRULE_FLOAT32, (int64_t[]){1, PIXELS}, 2, pixels, sizeof pixels, 0, &input,
                            &error));
  ferrule_request request = {.struct_size = sizeof request, .inputs = &input, .input_count = 1};

  while (read_image(images, pixels)) {
    ferrule_blob outputs[2];
    int64_t digit;
    float chances[DIGITS];
    check(ferrule_session_run(session, &request, outputs, 2, &error));
    check(ferrule_blob_read(outputs[0], 0, 1, FERRULE_INT64, &digit, sizeof digit, &error));
    check(ferrule_blob_read(outputs[1], 0, DIGITS, FERRULE_FLOAT32, chances, sizeof chances, &error));
    printf("%d %.6f\n", (int)digit, chances[digit]);
    ferrule_blob_release(outputs[0], NULL);
    ferrule_blob_release(outputs[1], NULL);
  }

  ferrule_blob_release(input, NULL);
  ferrule_session_release(session, NULL);
  fclose(images);
  return 0;
}
