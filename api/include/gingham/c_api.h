#ifndef GINGHAM_C_API_H
#define GINGHAM_C_API_H

/* Gingham's interface for C99, and for languages that call C. docs/c.md has an example.
 *
 * - A function that can fail returns a status, and gingham_last_error() then tells why. It sets any handle
 * that it was to make to NULL.
 * - Each handle is released by its own _free function, which accepts NULL. They may be freed in any order.
 * - Text is UTF-8 and ends in a zero byte. A pointer that a handle gives out is valid until that handle is
 * freed.
 * - Threads may share any handle, except that options must not be set while they are in use.
 */

#include <stddef.h>
#include <stdint.h>

#if !defined(_WIN32)
#define GINGHAM_C_API __attribute__((visibility("default")))
#elif defined(GINGHAM_BUILDING_C_API)
#define GINGHAM_C_API __declspec(dllexport)
#else
#define GINGHAM_C_API __declspec(dllimport)
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* NOLINTBEGIN(modernize-use-using, modernize-redundant-void-arg, readability-identifier-naming) */

/** Later releases may add values, so treat any but GINGHAM_OK as a failure. */
typedef int32_t gingham_status;
enum {
  GINGHAM_OK = 0,
  /** The call itself is wrong: a null pointer, an unknown key, a position out of range, a wrong count. */
  GINGHAM_INVALID_ARGUMENT = 1,
  /** A file, a model, a setting or an input cannot be used. */
  GINGHAM_ERROR = 2,
  /** A device or its driver failed, or no device can be used. */
  GINGHAM_DEVICE_ERROR = 3,
  /** The host has no more memory. */
  GINGHAM_OUT_OF_MEMORY = 4,
  /** A fault in Gingham itself. */
  GINGHAM_INTERNAL_ERROR = 5
};

/** The type of a tensor's elements. The numbers are those of ONNX. */
typedef int32_t gingham_dtype;
enum {
  GINGHAM_FLOAT32 = 1,
  GINGHAM_UINT8 = 2,
  GINGHAM_INT8 = 3,
  GINGHAM_UINT16 = 4,
  GINGHAM_INT16 = 5,
  GINGHAM_INT32 = 6,
  GINGHAM_INT64 = 7,
  /** One byte, 0 or 1. */
  GINGHAM_BOOL = 9,
  GINGHAM_FLOAT16 = 10,
  GINGHAM_FLOAT64 = 11,
  GINGHAM_UINT32 = 12,
  GINGHAM_UINT64 = 13,
  GINGHAM_BFLOAT16 = 16,
  /** Two to a byte, the first in the low half; so is GINGHAM_INT4. */
  GINGHAM_UINT4 = 21,
  GINGHAM_INT4 = 22
};

typedef struct gingham_options gingham_options;
typedef struct gingham_device_list gingham_device_list;
typedef struct gingham_device gingham_device;
typedef struct gingham_model gingham_model;
typedef struct gingham_tensor gingham_tensor;
typedef struct gingham_session gingham_session;

/** The library's version, such as "0.1.0". */
GINGHAM_C_API const char* gingham_version(void);

/** The message of the calling thread's last failure, or "". It is valid until that thread's next failure. */
GINGHAM_C_API const char* gingham_last_error(void);

/* Options. A function that takes them reads those that concern it, and accepts NULL for the defaults. */

GINGHAM_C_API gingham_status gingham_options_create(gingham_options** options);
/** The keys are "device", "experimental", "memory_provider" and "probe_command" for devices; "weights" for
 * loading; and "precision", "memory_budget", "seed" and "target" for sessions. */
GINGHAM_C_API gingham_status gingham_options_set(gingham_options* options, const char* key,
                                                 const char* value);
GINGHAM_C_API void gingham_options_free(gingham_options* options);

/* Devices. */

/** Finds every OpenCL and Vulkan device, and tests those that have not been tested. */
GINGHAM_C_API gingham_status gingham_device_list_create(const gingham_options* options,
                                                        gingham_device_list** list);
GINGHAM_C_API gingham_status gingham_device_list_size(const gingham_device_list* list, size_t* size);
/** A property of a device, as text. The keys are "id", "api", "name", "vendor", "type", "driver", "target",
 * "tier", "reason", "features", "memory_bytes", "gflops" and "selected". */
GINGHAM_C_API gingham_status gingham_device_list_property(const gingham_device_list* list, size_t position,
                                                          const char* key, const char** value);
/** Lines that say why a driver or a GPU is missing from the list and what to do about it, or "". */
GINGHAM_C_API gingham_status gingham_device_list_advice(const gingham_device_list* list, const char** advice);
GINGHAM_C_API void gingham_device_list_free(gingham_device_list* list);

/** Opens the device that the option "device" names, or else the best one. Several sessions may share it. */
GINGHAM_C_API gingham_status gingham_device_open(const gingham_options* options, gingham_device** device);
/** Takes the keys of gingham_device_list_property(). */
GINGHAM_C_API gingham_status gingham_device_property(const gingham_device* device, const char* key,
                                                     const char** value);
GINGHAM_C_API void gingham_device_free(gingham_device* device);

/* Models. */

/** Reads a Keras or ONNX model, a Tile function or a .gingham file. */
GINGHAM_C_API gingham_status gingham_model_load(const char* path, const gingham_options* options,
                                                gingham_model** model);
/** The same for any of those but a Keras model. The bytes are copied. */
GINGHAM_C_API gingham_status gingham_model_load_from_memory(const void* bytes, size_t size,
                                                            const gingham_options* options,
                                                            gingham_model** model);
GINGHAM_C_API gingham_status gingham_model_input_count(const gingham_model* model, size_t* count);
GINGHAM_C_API gingham_status gingham_model_output_count(const gingham_model* model, size_t* count);
/** Describes an input. Any of the last four pointers may be NULL. A free size is -1. If even the rank is
 * free, it is -1 and the shape is NULL. */
GINGHAM_C_API gingham_status gingham_model_input(const gingham_model* model, size_t position,
                                                 const char** name, gingham_dtype* dtype, int32_t* rank,
                                                 const int64_t** shape);
/** The same for an output. */
GINGHAM_C_API gingham_status gingham_model_output(const gingham_model* model, size_t position,
                                                  const char** name, gingham_dtype* dtype, int32_t* rank,
                                                  const int64_t** shape);
GINGHAM_C_API void gingham_model_free(gingham_model* model);

/* Tensors: dense row-major arrays in host memory. */

/** Copies `size` bytes, which must be exactly what the type and the shape need. */
GINGHAM_C_API gingham_status gingham_tensor_create(gingham_dtype dtype, int32_t rank, const int64_t* shape,
                                                   const void* data, size_t size, gingham_tensor** tensor);
/** The same without a copy. `data` must outlive the tensor. The caller may change it between runs. */
GINGHAM_C_API gingham_status gingham_tensor_view(gingham_dtype dtype, int32_t rank, const int64_t* shape,
                                                 const void* data, size_t size, gingham_tensor** tensor);
/** Any of the last three pointers may be NULL. */
GINGHAM_C_API gingham_status gingham_tensor_type(const gingham_tensor* tensor, gingham_dtype* dtype,
                                                 int32_t* rank, const int64_t** shape);
/** The elements, and their size in bytes unless `size` is NULL. An output's are aligned for their type. */
GINGHAM_C_API gingham_status gingham_tensor_data(const gingham_tensor* tensor, const void** data,
                                                 size_t* size);
GINGHAM_C_API void gingham_tensor_free(gingham_tensor* tensor);

/* Sessions: a model on a device. */

/** If `device` is NULL, the session opens the device or the comma list of devices that the options name. */
GINGHAM_C_API gingham_status gingham_session_create(const gingham_model* model, const gingham_device* device,
                                                    const gingham_options* options,
                                                    gingham_session** session);
/** Runs once, and compiles first if no earlier plan fits the inputs. Both arrays are in the model's order,
 * and both counts must be the model's. The caller frees each output. */
GINGHAM_C_API gingham_status gingham_session_run(gingham_session* session, gingham_tensor* const* inputs,
                                                 size_t input_count, gingham_tensor** outputs,
                                                 size_t output_count);
/** Returns stateful layers and random operators to where they started. */
GINGHAM_C_API gingham_status gingham_session_reset_states(gingham_session* session);
GINGHAM_C_API void gingham_session_free(gingham_session* session);

/* NOLINTEND(modernize-use-using, modernize-redundant-void-arg, readability-identifier-naming) */

#ifdef __cplusplus
}
#endif

#endif
