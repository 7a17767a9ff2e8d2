// Values: tensors, sparse tensors, sequences, maps and absent optionals.
#ifndef FERRULE_BLOB_HPP
#define FERRULE_BLOB_HPP

#include <cstdint>
#include <initializer_list>
#include <iterator>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include "dtype.hpp"
#include "handle.hpp"

namespace ferrule {

using Shape = std::vector<std::int64_t>;

class Blob;

namespace detail {

template <class Container>
using ElementOf = std::remove_pointer_t<decltype(std::data(std::declval<Container&>()))>;

template <class T>
constexpr ferrule_dtype code_of = static_cast<ferrule_dtype>(dtype_of<T>());

template <class Function, class... Arguments>
Blob get_blob(Function function, Arguments... arguments);

std::vector<ferrule_blob> handles(const std::vector<Blob>& blobs);

}  // namespace detail

/// A value. Copies share its memory, as those of a shared_ptr do; `clone` copies the contents.
class Blob {
 public:
  /// No value.
  Blob() noexcept = default;
  /// Takes over a handle of the C ABI.
  explicit Blob(ferrule_blob handle) noexcept : handle_(handle) {}
  Blob(const Blob& other)
      : handle_(other ? detail::get<ferrule_blob>(ferrule_blob_retain, other.handle()) : ferrule_blob{}) {}
  Blob(Blob&&) noexcept = default;
  Blob& operator=(Blob other) noexcept {
    handle_ = std::move(other.handle_);
    return *this;
  }

  /// A tensor of zeros, or of empty strings.
  static Blob zeros(DType dtype, const Shape& shape) {
    return detail::get_blob(ferrule_blob_zeros, code(dtype), shape.data(), shape.size());
  }

  /// A copy of a contiguous container of numbers or of strings.
  template <class Container>
  static Blob of(const Container& values, const Shape& shape) {
    using T = detail::ElementOf<const Container>;
    if constexpr (std::is_convertible_v<T, std::string_view>) {
      std::string bytes;
      std::vector<std::size_t> lengths;
      for (const std::string_view text : values) {
        bytes += text;
        lengths.push_back(text.size());
      }
      return detail::get_blob(ferrule_blob_strings, shape.data(), shape.size(), bytes.data(), bytes.size(),
                              lengths.data(), lengths.size());
    } else {
      return from_bytes(dtype_of<T>(), shape, std::data(values), std::size(values) * sizeof(T));
    }
  }
  template <class T>
  static Blob of(std::initializer_list<T> values, const Shape& shape) {
    return of<std::initializer_list<T>>(values, shape);
  }
  /// The same, with rank 1.
  template <class Container>
  static Blob of(const Container& values) {
    return of(values, {static_cast<std::int64_t>(std::size(values))});
  }
  template <class T>
  static Blob of(std::initializer_list<T> values) {
    return of<std::initializer_list<T>>(values);
  }

  /// A tensor of rank 0.
  template <class T>
  static Blob scalar(T value) {
    return of({value}, {});
  }

  /// A copy of raw elements, for dtypes that C++ has no type for.
  static Blob from_bytes(DType dtype, const Shape& shape, const void* data, std::size_t size) {
    return detail::get_blob(ferrule_blob_copy, code(dtype), shape.data(), shape.size(), data, size);
  }

  /// A tensor over the caller's memory, which must outlive it and all that is made from it. It is read-only
  /// if the container is const.
  template <class Container>
  static Blob borrow(Container& values, const Shape& shape) {
    using T = detail::ElementOf<Container>;
    return borrow(dtype_of<T>(), shape, std::data(values), std::size(values) * sizeof(T));
  }
  template <class Container>
  static Blob borrow(const Container&& temporary, const Shape& shape) = delete;
  template <class T>
  static Blob borrow(DType dtype, const Shape& shape, T* data, std::size_t size) {
    return detail::get_blob(ferrule_blob_borrow, code(dtype), shape.data(), shape.size(), data, size,
                            flags<T>);
  }

  /// A tensor that takes over a container, without a copy.
  template <class Container, class = std::enable_if_t<!std::is_reference_v<Container>>>
  static Blob adopt(Container&& values, const Shape& shape) {
    using T = detail::ElementOf<Container>;
    const auto owner = std::make_shared<Container>(std::move(values));
    return adopt(dtype_of<T>(), shape, std::data(*owner), std::size(*owner) * sizeof(T), owner);
  }
  /// A tensor over memory that `owner` keeps valid. The owner is released once nothing uses the memory.
  template <class T>
  static Blob adopt(DType dtype, const Shape& shape, T* data, std::size_t size,
                    std::shared_ptr<const void> owner) {
    using Owner = decltype(owner);
    const ferrule_deleter deleter = [](void* context) { delete static_cast<Owner*>(context); };
    return detail::get_blob(ferrule_blob_adopt, code(dtype), shape.data(), shape.size(),
                            const_cast<std::remove_const_t<T>*>(data), size, flags<T>, deleter,
                            new Owner(std::move(owner)));
  }

  static Blob sequence(const std::vector<Blob>& elements) {
    return detail::get_blob(ferrule_blob_sequence, detail::handles(elements).data(), elements.size());
  }

  /// A map from two tensors of rank 1. The keys are distinct, and int64 or string.
  static Blob map(const Blob& keys, const Blob& values) {
    return detail::get_blob(ferrule_blob_map, keys.handle(), values.handle());
  }
  /// A map from a std::map or the like.
  template <class Map>
  static Blob map(const Map& entries) {
    std::vector<typename Map::key_type> keys;
    std::vector<typename Map::mapped_type> values;
    for (const auto& [key, value] : entries) {
      keys.push_back(key);
      values.push_back(value);
    }
    return map(of(keys), of(values));
  }

  /// An optional that holds no value. An optional with a value is just that value.
  static Blob absent() { return detail::get_blob(ferrule_blob_absent); }

  /// `indices` is int64[values, rank], or int64[values] of row-major positions.
  static Blob sparse_coo(const Shape& shape, const Blob& values, const Blob& indices) {
    return detail::get_blob(ferrule_blob_sparse_coo, shape.data(), shape.size(), values.handle(),
                            indices.handle());
  }
  /// `columns` is int64[values] and `row_starts` int64[rows + 1].
  static Blob sparse_csr(const Shape& shape, const Blob& values, const Blob& columns,
                         const Blob& row_starts) {
    return detail::get_blob(ferrule_blob_sparse_csr, shape.data(), shape.size(), values.handle(),
                            columns.handle(), row_starts.handle());
  }

  /// Takes over a DLPack tensor, even if this throws.
  static Blob from_dlpack(DLManagedTensorVersioned* tensor) {
    return detail::get_blob(ferrule_blob_from_dlpack, tensor);
  }
  /// A DLPack tensor that shares the memory, and keeps it alive until the caller calls its deleter.
  [[nodiscard]] DLManagedTensorVersioned* to_dlpack() const {
    return detail::get<DLManagedTensorVersioned*>(ferrule_blob_to_dlpack, handle());
  }

  Kind kind() const { return static_cast<Kind>(view().kind); }
  DType dtype() const { return static_cast<DType>(view().dtype); }
  Shape shape() const {
    Shape sizes(view().rank);
    detail::get<std::size_t>(ferrule_blob_shape, handle(), sizes.data(), sizes.size());
    return sizes;
  }
  /// The elements of a tensor or sequence, the entries of a map, or the values of a sparse tensor.
  std::size_t count() const { return view().count; }
  std::size_t size_bytes() const { return view().size; }
  bool read_only() const { return (view().flags & FERRULE_READ_ONLY) != 0; }
  /// The generation of the model whose run gave this blob, or 0 if it is not the output of a run.
  std::uint64_t generation() const { return view().generation; }

  /// The elements in place, valid while the blob lives. T is their type or void, and const if the blob is
  /// read-only. Nothing stops a write through the pointer while a run is using the blob.
  template <class T>
  T* data() const {
    const ferrule_view found = view();
    if (found.kind != FERRULE_KIND_TENSOR || found.dtype == FERRULE_STRING) {
      detail::fail(Status::BadArgument, "only a dense tensor of numbers has data in place");
    }
    if constexpr (!std::is_void_v<T>) {
      if (found.dtype != detail::code_of<T>) {
        detail::fail(Status::BadArgument,
                     "the blob's elements are not of this type; to_vector converts them");
      }
    }
    if (!std::is_const_v<T> && (found.flags & FERRULE_READ_ONLY) != 0) {
      detail::fail(Status::BadArgument, "the blob is read-only; ask for data<const T>");
    }
    return static_cast<T*>(found.data);
  }

  /// A copy of the elements: std::string for strings, or any type of number, to which they are converted.
  template <class T>
  std::vector<T> to_vector() const {
    if constexpr (std::is_same_v<T, std::string>) {
      return strings(0, count());
    } else if constexpr (std::is_same_v<T, bool>) {
      const auto bytes = cast(DType::Bool).to_vector<std::uint8_t>();
      return {bytes.begin(), bytes.end()};
    } else {
      std::vector<T> values(count());
      read(values.data(), values.size());
      return values;
    }
  }

  /// A copy of a map's entries.
  template <class Key, class Value>
  std::map<Key, Value> to_map() const {
    if (kind() != Kind::Map) detail::fail(Status::BadArgument, "the blob is not a map");
    const std::vector<Blob> columns = parts();
    const auto keys = columns[0].to_vector<Key>();
    const auto values = columns[1].to_vector<Value>();
    std::map<Key, Value> entries;
    for (std::size_t i = 0; i < keys.size(); ++i) entries.emplace(keys[i], values[i]);
    return entries;
  }

  /// One element, with the index checked against the shape.
  template <class T>
  T at(const Shape& index) const {
    if constexpr (std::is_same_v<T, std::string>) {
      return strings(offset(index), 1).front();
    } else {
      T value{};
      read(&value, 1, offset(index));
      return value;
    }
  }
  template <class T>
  void set(const Shape& index, T value) {
    write(&value, 1, offset(index));
  }

  /// Copies `count` elements out, from row-major position `first`, converting them to T.
  template <class T>
  void read(T* values, std::size_t count, std::size_t first = 0) const {
    detail::call(ferrule_blob_read, handle(), first, count, detail::code_of<T>, values, count * sizeof(T));
  }
  /// Copies `count` elements in. Throws BusyError while a run is using the blob.
  template <class T>
  void write(const T* values, std::size_t count, std::size_t first = 0) {
    detail::call(ferrule_blob_write, handle(), first, count, detail::code_of<T>, values, count * sizeof(T));
  }
  /// Overwrites a tensor with another of the same dtype and shape.
  void copy_from(const Blob& source) { detail::call(ferrule_blob_copy_from, handle(), source.handle()); }

  /// Another shape over the same memory. One size may be -1, to be worked out.
  [[nodiscard]] Blob reshape(const Shape& shape) const {
    return detail::get_blob(ferrule_blob_reshape, handle(), shape.data(), shape.size());
  }
  /// A copy with another dtype. A number that does not fit is an error.
  [[nodiscard]] Blob cast(DType dtype) const {
    return detail::get_blob(ferrule_blob_cast, handle(), code(dtype));
  }
  /// The same contents, in writable memory of its own.
  [[nodiscard]] Blob clone() const { return detail::get_blob(ferrule_blob_clone, handle()); }

  /// A sequence's elements; a map's keys and values; the blobs that a sparse tensor was made from.
  std::vector<Blob> parts() const {
    std::vector<ferrule_blob> raw(view().parts);
    std::vector<Blob> blobs;
    blobs.reserve(raw.size());
    detail::call(ferrule_blob_parts, handle(), std::size_t{0}, raw.size(), raw.data());
    for (const ferrule_blob part : raw) blobs.emplace_back(part);
    return blobs;
  }
  /// A classifier's sequence of maps, as the keys that they share and one [maps, keys] tensor of values.
  std::pair<Blob, Blob> table() const {
    ferrule_blob keys{}, values{};
    detail::call(ferrule_blob_table, handle(), &keys, &values);
    return {Blob(keys), Blob(values)};
  }

  explicit operator bool() const noexcept { return handle().id != 0; }
  /// For calls to the C ABI. This object still owns it.
  ferrule_blob handle() const noexcept { return handle_.raw(); }

 private:
  template <class T>
  static constexpr std::uint32_t flags = std::is_const_v<T> ? FERRULE_READ_ONLY : 0;

  static ferrule_dtype code(DType dtype) { return static_cast<ferrule_dtype>(dtype); }

  ferrule_view view() const { return detail::get<ferrule_view>(ferrule_blob_view, handle()); }

  std::size_t offset(const Shape& index) const {
    return detail::get<std::size_t>(ferrule_blob_offset, handle(), index.data(), index.size());
  }

  std::vector<std::string> strings(std::size_t first, std::size_t count) const {
    std::vector<std::size_t> lengths(count);
    std::size_t size = 0;
    ferrule_blob_read_strings(handle(), first, count, nullptr, 0, lengths.data(), &size, nullptr);
    std::string bytes(size, '\0');
    detail::call(ferrule_blob_read_strings, handle(), first, count, bytes.data(), size, lengths.data(),
                 nullptr);
    std::vector<std::string> texts;
    texts.reserve(count);
    std::size_t start = 0;
    for (const std::size_t length : lengths) {
      texts.emplace_back(bytes, start, length);
      start += length;
    }
    return texts;
  }

  detail::Handle<ferrule_blob, ferrule_blob_release> handle_;
};

namespace detail {

template <class Function, class... Arguments>
Blob get_blob(Function function, Arguments... arguments) {
  return Blob(get<ferrule_blob>(function, arguments...));
}

inline std::vector<ferrule_blob> handles(const std::vector<Blob>& blobs) {
  std::vector<ferrule_blob> raw;
  raw.reserve(blobs.size());
  for (const Blob& blob : blobs) raw.push_back(blob.handle());
  return raw;
}

}  // namespace detail
}  // namespace ferrule

#endif
