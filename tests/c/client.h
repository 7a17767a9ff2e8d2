/* Shorthands for the C tests. */
#ifndef CLIENT_H
#define CLIENT_H

#include <ferrule.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

#include "harness.h"

extern __thread ferrule_error error;

/* Calls a function of the ABI, adding the last argument, and checks its status and part of its message. */
#define OK(function, ...) FAILS(FERRULE_OK, "", function, __VA_ARGS__)
#define FAILS(status, words, function, ...) \
  expect(__FILE__, __LINE__, status, words, function(__VA_ARGS__, &error))
void expect(const char* file, int line, ferrule_status expected, const char* words, ferrule_status found);

/* An array and its length, as two arguments. */
#define ARRAY(type, ...) (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}) / sizeof(type)
#define SHAPE(...) ARRAY(int64_t, __VA_ARGS__)
#define VALUES(...) ARRAY(double, __VA_ARGS__)
#define TEXTS(...) ARRAY(const char*, __VA_ARGS__)
#define SCALAR NULL, 0
#define NO_OPTIONS ((ferrule_options){0})

/* A request for all outputs, with inputs in the model's order. */
#define REQUEST(...) request_of(ARRAY(ferrule_blob, __VA_ARGS__))
ferrule_request request_of(const ferrule_blob* inputs, size_t count);

#define RELEASE(...) release_blobs(ARRAY(ferrule_blob, __VA_ARGS__))
void release_blobs(const ferrule_blob* blobs, size_t count);

ferrule_blob tensor(ferrule_dtype dtype, const int64_t* shape, size_t rank, const double* values,
                    size_t count);
#define FLOATS(...) tensor(FERRULE_FLOAT32, __VA_ARGS__)
#define INTEGERS(...) tensor(FERRULE_INT64, __VA_ARGS__)
#define ROW(...) FLOATS(SHAPE(1, sizeof((double[]){__VA_ARGS__}) / sizeof(double)), VALUES(__VA_ARGS__))
ferrule_blob strings(const char* const* texts, size_t count);
ferrule_blob file_bytes(const char* path);

ferrule_view view(ferrule_blob blob);
/* Whether a tensor has these elements, to within rounding. */
int holds(ferrule_blob blob, const double* values, size_t count);
/* The same, and it releases the blob. */
int gave(ferrule_blob blob, const double* values, size_t count);
/* The position of a text in a string tensor, or -1. */
int position_of(ferrule_blob texts, const char* text);

/* `settings` is keys and values, such as "threads=1 max_batch=8". */
ferrule_options options_of(ferrule_scope scope, const char* settings);
ferrule_session open_model(const char* name, const char* settings);
/* Runs a model of one input and one output, and releases the input. */
ferrule_blob run_one(ferrule_session session, ferrule_blob input);
ferrule_future submit_one(ferrule_session session, ferrule_blob input, double timeout);
ferrule_blob result_of(ferrule_future future);
double statistic(ferrule_session session, const char* key);

/* The input with which endless.onnx never ends. */
ferrule_blob endless_trips(void);

/* A run of endless.onnx on another thread, which is inside the engine by the time that `start_spinning`
 * returns. */
typedef struct {
  ferrule_session session;
  ferrule_blob trips;
  ferrule_run_options options;
  pthread_t thread;
  ferrule_status status;
} spinner;
void start_spinning(spinner* run, ferrule_session session);
ferrule_status stop_spinning(spinner* run);

/* A deleter that counts its calls in an int. */
void count_call(void* counter);
int count_of(int* counter);

#endif
