// Times xxHash and the stb libraries, which are compiled apart from this file.
// Prints a name, a checksum and the best time in nanoseconds for each task.
#include "../../workloads/harness.h"
#include <stb/stb_dxt.h>
#include <stb/stb_image.h>
#include <stb/stb_image_resize.h>
#include <stb/stb_image_write.h>
#include <stb/stb_perlin.h>
#include <stb/stb_sprintf.h>
#include <string.h>
#include <xxhash.h>

enum { SIDE = 128, BYTES = SIDE * SIDE * 4, ROUNDS = 30 };

typedef struct {
  unsigned char data[2 * BYTES];
  int size;
} File;

static unsigned char image[BYTES];
static File png, jpeg, result;

static void append(void *file, void *data, int size) {
  File *to = file;
  memcpy(to->data + to->size, data, size);
  to->size += size;
}

static void keep(unsigned long long value) { append(&result, &value, 8); }

#define HASH_TASK(name, hash, longest)                                         \
  static void name(void) {                                                     \
    unsigned long long sum = 0;                                                \
    for (int i = 0; i < 4000000 / (longest + 200); i++)                        \
      sum += hash(image, longest - i % 240, i);                                \
    keep(sum);                                                                 \
  }
HASH_TASK(xxh32_short, XXH32, 240)
HASH_TASK(xxh32_long, XXH32, BYTES)
HASH_TASK(xxh64_short, XXH64, 240)
HASH_TASK(xxh64_long, XXH64, BYTES)
HASH_TASK(xxh3_short, XXH3_64bits_withSeed, 240)
HASH_TASK(xxh3_long, XXH3_64bits_withSeed, BYTES)

static void write_png(void) {
  stbi_write_png_to_func(append, &result, SIDE, SIDE, 4, image, 0);
}

static void write_jpeg(void) {
  stbi_write_jpg_to_func(append, &result, SIDE, SIDE, 4, image, 85);
}

static void decode(File *file) {
  int width, height, channels;
  unsigned char *pixels = stbi_load_from_memory(file->data, file->size, &width,
                                                &height, &channels, 4);
  append(&result, pixels, BYTES);
  stbi_image_free(pixels);
}

static void read_png(void) { decode(&png); }
static void read_jpeg(void) { decode(&jpeg); }

static void resize(void) {
  stbir_resize_uint8(image, SIDE, SIDE, 0, result.data, 100, 100, 0, 4);
  result.size = 100 * 100 * 4;
}

static void dxt(void) {
  for (; result.size < BYTES / 4; result.size += 16)
    stb_compress_dxt_block(result.data + result.size, image + result.size * 4,
                           1, STB_DXT_HIGHQUAL);
}

static void perlin(void) {
  for (int i = 0; i < 8000; i++)
    keep(1e6f * (2 + stb_perlin_noise3(i * 0.13f, i * 0.07f, 0.5f, 0, 0, 0)));
}

static void format(void) {
  for (int i = 0; i < 2000; i++)
    result.size +=
        stbsp_sprintf((char *)result.data + result.size, "%d %x %.6f %g",
                      i * 977, i, i * 0.37, i * 1e9);
}

static void measure(const char *name, void (*task)(void)) {
  long long best = 0;
  for (int round = 0; round < ROUNDS; round++) {
    result.size = 0;
    long long start = now_ns();
    task();
    long long took = now_ns() - start;
    if (round == 0 || took < best)
      best = took;
  }
  unsigned checksum = 0;
  for (int i = 0; i < result.size; i++)
    checksum = checksum * 31 + result.data[i];
  printf("%s %u %lld\n", name, checksum, best);
}
#define TIME(task) measure(#task, task)

int main(void) {
  unsigned state = 1;
  for (int i = 0; i < BYTES; i++) {
    int gradient = i / 4 % SIDE + i / (4 * SIDE) * (i % 4);
    image[i] = gradient + 16 * next_value(&state);
  }
  stbi_write_png_to_func(append, &png, SIDE, SIDE, 4, image, 0);
  stbi_write_jpg_to_func(append, &jpeg, SIDE, SIDE, 4, image, 85);
  TIME(xxh32_short);
  TIME(xxh32_long);
  TIME(xxh64_short);
  TIME(xxh64_long);
  TIME(xxh3_short);
  TIME(xxh3_long);
  TIME(write_png);
  TIME(write_jpeg);
  TIME(read_png);
  TIME(read_jpeg);
  TIME(resize);
  TIME(dxt);
  TIME(perlin);
  TIME(format);
}
