/*
 * Ferrule runs trained models inside other programs. This header is the reference of its C ABI.
 * It is generated from the Rust source: run `make header` rather than editing it.
 *
 * Statuses  Every function but `ferrule_abi_version` returns a status. On failure it fills in its last
 *           parameter, a `ferrule_error` that may be null, and writes no output but a required length.
 * Handles   Each handle that a function gives is the caller's to release, once, in any order. Zero is no
 *           handle, and releasing it does nothing. A released, forged or wrong-kind handle gives
 *           FERRULE_BAD_HANDLE. Handles that are passed in stay the caller's.
 * Threads   Any function may be called from any thread, on any object, at the same time as any other,
 *           release included: an object is freed when the last call that uses it ends. Where that cannot
 *           work, the function says so and gives FERRULE_BUSY.
 * Pointers  Null is refused unless the function allows it or the length is 0. Any other pointer must be
 *           valid for the stated length: that is the one thing that Ferrule cannot check.
 * Text      Names, paths and options are NUL-terminated UTF-8. Text comes out through `buffer`, `capacity`
 *           and `length`: `length`, which may be null, gets the bytes without the NUL, and with too little
 *           room the status is FERRULE_BUFFER_TOO_SMALL. Lists and tables come out as blobs.
 * Tensors   Elements are row-major, in native byte order. A bool is a byte of 0 or 1. Elements of 4 and 2
 *           bits are packed, lowest bits first. A shape has at most 64 axes.
 * Stability Functions, constants and option keys are only added. A struct that may grow starts with its size.
 */
#ifndef FERRULE_H
#define FERRULE_H

#include <stddef.h>
#include <stdint.h>

/* A foreign-function interface that drops the preprocessor lines finds the C++ part inside this comment.
# */
#ifdef __cplusplus
extern "C" {
#endif /*
*/
