// gingham-hdf5, the only code that calls libhdf5. That library crashes, hangs or exhausts memory on some
// damaged files, so it gets a process of its own. hdf5_listing.h has what passes between the two.

#include <gingham/dtype.h>
#include <hdf5.h>

#include <algorithm>
#include <cstdio>
#include <cstring>
#include <functional>
#include <optional>
#include <protozero/pbf_writer.hpp>
#include <utility>

#include "frontend/keras/hdf5_listing.h"
#include "support/fail.h"
#include "support/limits.h"
#include "support/os/mapping.h"
#include "support/os/process.h"

namespace gingham::frontend::keras {
namespace {

[[noreturn]] void fail_damaged() {
  std::string cause = "unknown cause";
  const auto note_first = [](unsigned n, const H5E_error2_t* error, void* text) -> herr_t {
    if (n == 0 && error->desc) *static_cast<std::string*>(text) = error->desc;
    return 0;
  };
  H5Ewalk2(H5E_DEFAULT, H5E_WALK_UPWARD, note_first, &cause);
  fail("the HDF5 data is damaged or cut short ({})", cause);
}

template <typename T>
T check(T result) {
  if (result < 0) fail_damaged();
  return result;
}

class Handle {
 public:
  explicit Handle(hid_t id) : id_(check(id)) {}
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle() { H5Idec_ref(id_); }
  operator hid_t() const { return id_; }

 private:
  hid_t id_;
};

/// Opens `bytes` in place: each "copy" that the library makes of its image is the same memory.
hid_t open_image(std::span<const std::byte> bytes) {
  void* image = const_cast<std::byte*>(bytes.data());
  H5FD_file_image_callbacks_t callbacks{
      [](size_t, H5FD_file_image_op_t, void* same) { return same; },
      [](void* to, const void*, size_t, H5FD_file_image_op_t, void*) { return to; },
      [](void*, size_t, H5FD_file_image_op_t, void*) -> void* { return nullptr; },
      [](void*, H5FD_file_image_op_t, void*) -> herr_t { return 0; },
      [](void* same) { return same; },
      [](void*) -> herr_t { return 0; },
      image};
  const Handle access(H5Pcreate(H5P_FILE_ACCESS));
  check(H5Pset_fapl_core(access, 1 << 16, false));
  check(H5Pset_file_image_callbacks(access, &callbacks));
  check(H5Pset_file_image(access, image, bytes.size()));
  // The library wants no real file to have the image's name.
  return check(H5Fopen("/dev/null/image", H5F_ACC_RDONLY, access));
}

/// The type of a dataset's elements, if it is one of ours.
std::optional<DType> element_type(hid_t type) {
  const H5T_class_t family = H5Tget_class(type);
  const size_t size = H5Tget_size(type);
  // h5py stores bool as an enumeration, and bfloat16 as two customs bytes.
  if (family == H5T_ENUM && size == 1) return DType::Bool;
  if (family == H5T_OPAQUE && size == 2) return DType::BFloat16;
  if (family != H5T_FLOAT && family != H5T_INTEGER) return std::nullopt;
  using enum DType;
  for (const DType dtype :
       {Float16, Float32, Float64, Int8, UInt8, Int16, UInt16, Int32, UInt32, Int64, UInt64}) {
    if (bits(dtype) != size * 8 || is_float(dtype) != (family == H5T_FLOAT)) continue;
    if (is_float(dtype) || is_signed(dtype) == (H5Tget_sign(type) == H5T_SGN_2)) return dtype;
  }
  return std::nullopt;
}

/// Refuses a dataset that would make the library open another file, or load a plug-in.
void require_self_contained(hid_t dataset) {
  const Handle creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0)
    fail("it lies in another file, which is not allowed");
  for (int i = 0; i < check(H5Pget_nfilters(creation)); ++i) {
    const H5Z_filter_t filter =
        check(H5Pget_filter2(creation, i, nullptr, nullptr, nullptr, 0, nullptr, nullptr));
    if (filter >= H5Z_FILTER_RESERVED)
      fail("it needs the plug-in filter {}, and plug-ins are never loaded; save it plain or with gzip",
           filter);
  }
}

void write_out(const void* data, size_t size) {
  if (std::fwrite(data, 1, size, stdout) != size || std::fflush(stdout) != 0)
    fail("cannot pass on the HDF5 data: {}", std::generic_category().message(errno));
}

using Message = protozero::pbf_writer;

/// A fault in one attribute or dataset matters only if that is read.
void noting_errors(Message& message, const std::function<void()>& action) {
  try {
    action();
  } catch (const Error& error) {
    message.add_string(listing::kError, error.what());
  }
}

class Lister {
 public:
  explicit Lister(std::span<const std::byte> bytes) : bytes_(bytes), allowance_(bytes.size()) {
    constexpr int64_t kLeastSeconds = 3, kBytesASecond = 4 << 20, kLeastMemory = 256 << 20;
    // A dataset, and a chunk of it before and after a filter.
    confine_process(kLeastSeconds + std::ssize(bytes) / kBytesASecond, kLeastMemory + 3 * allowance_.limit());
  }

  void list() {
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
    H5PLset_loading_state(0);
    const Handle file(open_image(bytes_));
    // Only hard links are followed, here and so everywhere: other links may name another file.
    const auto note = [](hid_t, const char* path, const H5L_info_t* link, void* paths) -> herr_t {
      if (link->type == H5L_TYPE_HARD) static_cast<std::vector<std::string>*>(paths)->emplace_back(path);
      return 0;
    };
    std::vector<std::string> paths{""};
    check(H5Lvisit(file, H5_INDEX_NAME, H5_ITER_NATIVE, note, &paths));

    std::string text;
    Message all(text);
    for (const std::string& path : paths) {
      const Handle object(H5Oopen(file, ("/" + path).c_str(), H5P_DEFAULT));
      const bool is_group = H5Iget_type(object) == H5I_GROUP;
      Message message(all, is_group ? listing::kGroup : listing::kDataset);
      message.add_string(listing::kName, path);
      is_group ? list_attributes(object, message)
               : noting_errors(message, [&] { list_dataset(object, message); });
    }
    write_out(text.data(), text.size());
    write_out(&unpacked_, sizeof unpacked_);
  }

 private:
  void list_attributes(hid_t group, Message& parent) {
    const auto note = [](hid_t, const char* name, const H5A_info_t*, void* names) -> herr_t {
      static_cast<std::vector<std::string>*>(names)->emplace_back(name);
      return 0;
    };
    std::vector<std::string> names;
    check(H5Aiterate2(group, H5_INDEX_NAME, H5_ITER_NATIVE, nullptr, note, &names));
    for (const std::string& name : names) {
      Message message(parent, listing::kAttribute);
      message.add_string(listing::kName, name);
      noting_errors(message,
                    [&] { list_strings(Handle(H5Aopen(group, name.c_str(), H5P_DEFAULT)), message); });
    }
  }

  void list_strings(hid_t attribute, Message& message) {
    const Handle space(H5Aget_space(attribute)), type(H5Aget_type(attribute));
    const auto count = static_cast<size_t>(check(H5Sget_simple_extent_npoints(space)));
    // An empty list is saved as an array of floats.
    if (count == 0) return;
    const size_t width = H5Tget_size(type);
    if (H5Tget_class(type) != H5T_STRING || width == 0 || count > bytes_.size() / width)
      fail("it does not hold text");
    const auto add = [&](std::string_view text) {
      allowance_.take(text.size());
      message.add_string(listing::kString, text.data(), text.size());
    };
    if (H5Tis_variable_str(type) > 0) {
      std::vector<char*> pointers(count);
      check(H5Aread(attribute, type, pointers.data()));
      for (const char* pointer : pointers) add(pointer ? pointer : "");
      std::ranges::for_each(pointers, H5free_memory);
      return;
    }
    std::vector<char> cells(count * width);
    check(H5Aread(attribute, type, cells.data()));
    for (size_t i = 0; i < count; ++i) add({&cells[i * width], strnlen(&cells[i * width], width)});
  }

  void list_dataset(hid_t dataset, Message& message) {
    require_self_contained(dataset);
    const Handle space(H5Dget_space(dataset)), type(H5Dget_type(dataset));
    const std::optional<DType> dtype = element_type(type);
    if (!dtype || H5Sget_simple_extent_type(space) == H5S_NULL) fail("it does not hold numbers");
    std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
    check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
    check_shape(std::vector<int64_t>(sizes.begin(), sizes.end()));
    uint64_t length = bits(*dtype) / 8;
    for (const hsize_t size : sizes) {
      message.add_uint64(listing::kSize, size);
      length *= size;
    }
    message.add_uint64(listing::kType, static_cast<uint64_t>(*dtype));
    message.add_uint64(listing::kLength, length);

    const bool big_endian =
        bits(*dtype) > 8 && *dtype != DType::BFloat16 && H5Tget_order(type) == H5T_ORDER_BE;
    if (const haddr_t offset = H5Dget_offset(dataset); offset != HADDR_UNDEF && !big_endian)
      return message.add_uint64(listing::kOffsetInFile, offset);
    allowance_.take(length);
    const Handle wanted(H5Tcopy(type));
    if (big_endian) check(H5Tset_order(wanted, H5T_ORDER_LE));
    std::vector<std::byte> elements(length);
    if (length > 0) {
      check(H5Dread(dataset, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, elements.data()));
      write_out(elements.data(), length);
    }
    message.add_uint64(listing::kOffsetInUnpacked, std::exchange(unpacked_, unpacked_ + length));
  }

  std::span<const std::byte> bytes_;
  UnpackAllowance allowance_;
  uint64_t unpacked_ = 0;
};

}  // namespace
}  // namespace gingham::frontend::keras

int main(int argc, char** argv) {
  using namespace gingham;
  int status = frontend::keras::listing::kRefused;
  try {
    if (argc != 2) fail("this program is a part of the Gingham library, which starts it");
    frontend::keras::Lister(map_standard_input(std::stoull(argv[1]))).list();
    status = 0;
  } catch (const std::bad_alloc&) {
    std::fputs("the HDF5 data is damaged, or memory has run out\n", stderr);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
  }
  // The library's own clean-up can loop after an error.
  std::_Exit(status);
}
