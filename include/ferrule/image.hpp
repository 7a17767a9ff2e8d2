// Turning images into input tensors.
#ifndef FERRULE_IMAGE_HPP
#define FERRULE_IMAGE_HPP

#include <vector>

#include "blob.hpp"
#include "options.hpp"

namespace ferrule {

/// A recipe that turns images into an input tensor.
class ImageTransform {
 public:
  explicit ImageTransform(const ImageOptions& options = {})
      : handle_(detail::get<ferrule_transform>(ferrule_transform_new, options.handle())) {}
  ImageTransform(std::initializer_list<std::pair<std::string, OptionValue>> options)
      : ImageTransform(ImageOptions(options)) {}

  /// Turns a batch into one float32 tensor. Each image is a uint8 tensor: of rank 1, an image file; of
  /// shape [height, width] or [height, width, channels], pixels. The error for a bad image has its `index`.
  Blob apply(const std::vector<Blob>& images) const {
    return detail::get_blob(ferrule_transform_apply, handle(), detail::handles(images).data(), images.size());
  }

  /// A copy of the options that it was made from.
  ImageOptions options() const {
    return ImageOptions(detail::get<ferrule_options>(ferrule_transform_options, handle()));
  }

  ferrule_transform handle() const noexcept { return handle_.raw(); }

 private:
  friend class Session;

  explicit ImageTransform(ferrule_transform handle) noexcept : handle_(handle) {}

  detail::Handle<ferrule_transform, ferrule_transform_release> handle_;
};

}  // namespace ferrule

#endif
