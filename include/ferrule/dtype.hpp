// Element types and kinds of value.
#ifndef FERRULE_DTYPE_HPP
#define FERRULE_DTYPE_HPP

#include <complex>
#include <type_traits>

#include "../ferrule.h"

namespace ferrule {

enum class DType : ferrule_dtype {
  /// The dtype of a value that is not a tensor.
  None = 0,
  Float32 = FERRULE_FLOAT32,
  Uint8 = FERRULE_UINT8,
  Int8 = FERRULE_INT8,
  Uint16 = FERRULE_UINT16,
  Int16 = FERRULE_INT16,
  Int32 = FERRULE_INT32,
  Int64 = FERRULE_INT64,
  String = FERRULE_STRING,
  Bool = FERRULE_BOOL,
  Float16 = FERRULE_FLOAT16,
  Float64 = FERRULE_FLOAT64,
  Uint32 = FERRULE_UINT32,
  Uint64 = FERRULE_UINT64,
  Complex64 = FERRULE_COMPLEX64,
  Complex128 = FERRULE_COMPLEX128,
  Bfloat16 = FERRULE_BFLOAT16,
  Float8E4m3fn = FERRULE_FLOAT8_E4M3FN,
  Float8E4m3fnuz = FERRULE_FLOAT8_E4M3FNUZ,
  Float8E5m2 = FERRULE_FLOAT8_E5M2,
  Float8E5m2fnuz = FERRULE_FLOAT8_E5M2FNUZ,
  Uint4 = FERRULE_UINT4,
  Int4 = FERRULE_INT4,
  Float4E2m1fn = FERRULE_FLOAT4_E2M1FN,
  Float8E8m0fnu = FERRULE_FLOAT8_E8M0FNU,
  Uint2 = FERRULE_UINT2,
  Int2 = FERRULE_INT2,
};

enum class Kind : ferrule_kind {
  Tensor = FERRULE_KIND_TENSOR,
  Sequence = FERRULE_KIND_SEQUENCE,
  Map = FERRULE_KIND_MAP,
  /// A blob of this kind is an absent value.
  Optional = FERRULE_KIND_OPTIONAL,
  Sparse = FERRULE_KIND_SPARSE,
};

/// The dtype whose elements are of type T. A char is a byte, and so Uint8.
template <class T>
constexpr DType dtype_of() noexcept {
  using E = std::remove_cv_t<T>;
  if constexpr (std::is_same_v<E, float>) {
    return DType::Float32;
  } else if constexpr (std::is_same_v<E, double>) {
    return DType::Float64;
  } else if constexpr (std::is_same_v<E, std::complex<float>>) {
    return DType::Complex64;
  } else if constexpr (std::is_same_v<E, std::complex<double>>) {
    return DType::Complex128;
  } else if constexpr (std::is_same_v<E, bool>) {
    return DType::Bool;
  } else {
    static_assert(std::is_integral_v<E> && sizeof(E) <= 8, "no dtype has elements of this type");
    constexpr bool is_signed = std::is_signed_v<E> && !std::is_same_v<E, char>;
    if (sizeof(E) == 1) return is_signed ? DType::Int8 : DType::Uint8;
    if (sizeof(E) == 2) return is_signed ? DType::Int16 : DType::Uint16;
    if (sizeof(E) == 4) return is_signed ? DType::Int32 : DType::Uint32;
    return is_signed ? DType::Int64 : DType::Uint64;
  }
}

}  // namespace ferrule

#endif
