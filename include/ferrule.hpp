// Ferrule for C++17: the C ABI of ferrule.h, with ownership by scope and exceptions. Link with -lferrule.
//
// Objects may be destroyed in any order, and their const members may be called from any number of threads.
// Using an object that was closed or moved from throws ClosedError.
#ifndef FERRULE_HPP
#define FERRULE_HPP

#include "ferrule/blob.hpp"
#include "ferrule/error.hpp"
#include "ferrule/future.hpp"
#include "ferrule/image.hpp"
#include "ferrule/options.hpp"
#include "ferrule/process.hpp"
#include "ferrule/request.hpp"
#include "ferrule/session.hpp"
#include "ferrule/spec.hpp"
#include "ferrule/stream.hpp"
#include "ferrule/table.hpp"

#endif
