/* Runs a model of one input and one float32 output on an input full of one number, and prints the output.
 * Usage: run_model MODEL NUMBER [DEVICE] */

#include <gingham/c_api.h>
#include <stdio.h>
#include <stdlib.h>

enum { kMostAxes = 8 };

static void require(int holds, const char* message) {
  if (holds) return;
  fprintf(stderr, "%s\n", message);
  exit(1);
}

static void check(gingham_status status) { require(status == GINGHAM_OK, gingham_last_error()); }

/* A tensor in the shape of the model's first input, with 1 for each free size. */
static gingham_tensor* make_input(const gingham_model* model, float number) {
  int32_t rank = 0;
  const int64_t* declared = NULL;
  check(gingham_model_input(model, 0, NULL, NULL, &rank, &declared));
  require(rank >= 0 && rank <= kMostAxes, "the input must have a known rank of at most 8");
  int64_t shape[kMostAxes];
  size_t count = 1;
  for (int32_t axis = 0; axis < rank; ++axis) {
    shape[axis] = declared[axis] < 0 ? 1 : declared[axis];
    count *= (size_t)shape[axis];
  }
  float* numbers = calloc(count, sizeof(float));
  require(numbers != NULL, "out of memory");
  for (size_t i = 0; i < count; ++i) numbers[i] = number;
  gingham_tensor* tensor = NULL;
  check(gingham_tensor_create(GINGHAM_FLOAT32, rank, shape, numbers, count * sizeof(float), &tensor));
  free(numbers);
  return tensor;
}

int main(int argc, char** argv) {
  require(argc == 3 || argc == 4, "usage: run_model MODEL NUMBER [DEVICE]");
  gingham_options* options = NULL;
  check(gingham_options_create(&options));
  if (argc == 4) check(gingham_options_set(options, "device", argv[3]));

  gingham_model* model = NULL;
  gingham_session* session = NULL;
  check(gingham_model_load(argv[1], options, &model));
  check(gingham_session_create(model, NULL, options, &session));

  gingham_tensor* input = make_input(model, strtof(argv[2], NULL));
  gingham_tensor* output = NULL;
  check(gingham_session_run(session, &input, 1, &output, 1));

  gingham_dtype dtype = 0;
  const void* data = NULL;
  size_t size = 0;
  check(gingham_tensor_type(output, &dtype, NULL, NULL));
  require(dtype == GINGHAM_FLOAT32, "the output is not float32");
  check(gingham_tensor_data(output, &data, &size));
  for (size_t i = 0; i < size / sizeof(float); ++i) printf("%g\n", ((const float*)data)[i]);

  gingham_tensor_free(output);
  gingham_tensor_free(input);
  gingham_session_free(session);
  gingham_model_free(model);
  gingham_options_free(options);
  return 0;
}
