// Descriptions of a model's inputs and outputs.
#ifndef FERRULE_SPEC_HPP
#define FERRULE_SPEC_HPP

#include <cstdint>
#include <memory>
#include <optional>
#include <ostream>
#include <string>
#include <vector>

#include "blob.hpp"

namespace ferrule {

/// One axis of a spec: a size, a symbol, or neither if any size will do.
struct Dimension {
  std::optional<std::int64_t> size;
  std::string symbol;

  friend bool operator==(const Dimension& a, const Dimension& b) {
    return a.size == b.size && a.symbol == b.symbol;
  }
  friend bool operator!=(const Dimension& a, const Dimension& b) { return !(a == b); }
};

/// One input or output. It is a copy, and outlives its session.
struct TensorSpec {
  std::string name;
  /// The type as error messages write it, such as `int64[batch, tokens]`.
  std::string type;
  Kind kind = Kind::Tensor;
  /// The dtype of a tensor, or of a map's keys.
  DType dtype = DType::None;
  /// Absent if the rank is unknown, and for kinds other than tensors.
  std::optional<std::vector<Dimension>> dims;
  /// Whether a run may leave this input out.
  bool optional = false;
  /// A classifier's class labels, in the order of its scores; otherwise no value.
  Blob labels;
  /// The spec of a sequence's elements, a map's values or an optional's value; otherwise null.
  std::shared_ptr<const TensorSpec> element;
  /// Whether this input also takes image files, as strings of rank 1, because the session has a transform.
  bool takes_images = false;

  friend std::ostream& operator<<(std::ostream& out, const TensorSpec& spec) {
    return out << spec.name << ": " << spec.type;
  }
};

namespace detail {

using SpecHandle = Handle<ferrule_spec, ferrule_spec_release>;

inline TensorSpec read_spec(const SpecHandle& handle) {
  const ferrule_spec raw = handle.raw();
  ferrule_spec_info info{};
  info.struct_size = sizeof info;
  call(ferrule_spec_describe, raw, &info);

  TensorSpec spec;
  spec.name = get_text(ferrule_spec_name, raw);
  spec.type = get_text(ferrule_spec_type, raw);
  spec.kind = static_cast<Kind>(info.kind);
  spec.dtype = static_cast<DType>(info.dtype);
  spec.optional = info.optional != 0;
  spec.takes_images = get<std::int32_t>(ferrule_spec_takes_images, raw) != 0;
  if (info.rank >= 0) {
    spec.dims.emplace();
    for (std::size_t axis = 0; axis < static_cast<std::size_t>(info.rank); ++axis) {
      std::int64_t size = -1;
      Dimension& dim = spec.dims->emplace_back();
      dim.symbol = get_text(ferrule_spec_dim, raw, axis, &size);
      if (size >= 0) dim.size = size;
    }
  }
  if (info.label_count > 0) spec.labels = get_blob(ferrule_spec_labels, raw);
  if (spec.kind != Kind::Tensor && spec.kind != Kind::Sparse) {
    const SpecHandle element(get<ferrule_spec>(ferrule_spec_element, raw));
    spec.element = std::make_shared<TensorSpec>(read_spec(element));
  }
  return spec;
}

}  // namespace detail
}  // namespace ferrule

#endif
