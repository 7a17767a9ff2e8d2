/*
 * Ferrule runs trained models inside other programs. This header is the reference of its C ABI.
 * It is generated from the Rust source: run `make header` rather than editing it.
 *
 * To run a model, open it with `ferrule_session_open`, make each input with `ferrule_blob_copy`, call
 * `ferrule_session_run`, read each output with `ferrule_blob_view`, and release the handles.
 *
 * Terms
 *   session     A loaded model.
 *   blob        A value that goes into or comes out of a model. Most blobs are tensors.
 *   dtype       The type of a tensor's elements.
 *   spec        The name and type of one of a model's inputs or outputs.
 *   dim         One axis in a spec: a fixed size, a symbol such as `batch`, or any size.
 *   table       Named columns of equal length, which a run takes in place of tensors.
 *   provider    An execution provider: the backend that computes the model, such as `cpu` or `cuda`.
 *   package     A folder or zip that holds a model with its specs, default options and test cases.
 *   generation  Which of a session's models is meant: 1 after opening, and 1 more after each reload.
 *   arena       Ferrule's memory pool, which keeps large freed blocks for reuse.
 *
 * Rules that hold for every function
 *   Statuses    Every function except `ferrule_abi_version` returns a status. On failure it fills in its last
 *               parameter, a `ferrule_error` that may be null. It then leaves its other outputs unwritten,
 *               except for one that reports the length that a buffer needs.
 *   Handles     Objects are reached through handles. Release each handle that a function gives you, once and
 *               in any order. Passing a handle to a function does not transfer its ownership. A zeroed handle
 *               refers to nothing, and releasing it does nothing. A handle that was released, was never
 *               valid or is of the wrong kind gives FERRULE_BAD_HANDLE.
 *   Threads     Any function may be called from any thread, on any object, at the same time as any other.
 *               That includes releasing: an object is freed when the last call that uses it returns. Where
 *               concurrent use cannot work, the function says so and returns FERRULE_BUSY.
 *   Pointers    A null pointer is an error, unless the function allows it or the array's length is 0. Any
 *               other pointer must be valid for the stated length, which Ferrule cannot check.
 *   Text        Names, paths and options are NUL-terminated UTF-8. A function that returns text copies it,
 *               with a NUL, into `buffer`, which has room for `capacity` bytes. If that is too few, it returns
 *               FERRULE_BUFFER_TOO_SMALL. In both cases `length`, which may be null, receives the length of
 *               the text in bytes, without the NUL. Lists and maps are returned as blobs.
 *   Tensors     Elements are row-major, in native byte order. A bool is one byte, 0 or 1. Elements of 4 and 2
 *               bits are packed, lowest bits first. A shape has at most 64 axes.
 *   Stability   Later versions add functions, constants and option keys, and never change or remove one. A
 *               struct that may gain fields starts with its own size.
 */
#ifndef FERRULE_H
#define FERRULE_H

#include <stddef.h>
#include <stdint.h>

/* The odd comment marks below hide `extern "C"` from tools, such as Python's cffi, that read this header
   after dropping every line that starts with a hash.
# */
#ifdef __cplusplus
extern "C" {
#endif /*
*/
