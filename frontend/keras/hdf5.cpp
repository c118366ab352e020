#include "frontend/keras/hdf5.h"

#include <hdf5.h>

#include <cstring>

#include "support/fail.h"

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

/// Keeps the library from printing its errors, and then gives the program its own handler back.
class Quiet {
 public:
  Quiet() {
    H5Eget_auto2(H5E_DEFAULT, &handler_, &data_);
    H5Eset_auto2(H5E_DEFAULT, nullptr, nullptr);
  }
  Quiet(const Quiet&) = delete;
  Quiet& operator=(const Quiet&) = delete;
  ~Quiet() { H5Eset_auto2(H5E_DEFAULT, handler_, data_); }

 private:
  H5E_auto2_t handler_ = nullptr;
  void* data_ = nullptr;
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
  // The library takes images of one name for one file, and wants no real file to have that name.
  return check(H5Fopen(fmt::format("/dev/null/{}", image).c_str(), H5F_ACC_RDONLY, access));
}

/// The type of a dataset's elements, if it is one of ours.
std::optional<DType> element_type(hid_t type) {
  const H5T_class_t family = H5Tget_class(type);
  const size_t size = H5Tget_size(type);
  // h5py stores bool as an enumeration, and bfloat16 as two opaque bytes.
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

/// Deflate shrinks data no more than this. A dataset that claims more is damaged, and would exhaust memory.
constexpr double kGreatestCompression = 1100;

}  // namespace

bool Hdf5File::has_signature(std::span<const std::byte> bytes) {
  return bytes.size() >= 8 && std::memcmp(bytes.data(), "\x89HDF\r\n\x1a\n", 8) == 0;
}

Hdf5File::Hdf5File(SharedBytes file) : bytes_(std::move(file)) {
  if (!has_signature(bytes_.bytes)) fail("the weights are not in HDF5 format");
  const Quiet quiet;
  const Handle opened(open_image(bytes_.bytes));
  // Only hard links are followed, here and so everywhere: other links may name another file.
  const auto note = [](hid_t root, const char* path, const H5L_info_t* link, void* objects) -> herr_t {
    if (link->type != H5L_TYPE_HARD) return 0;
    const hid_t object = H5Oopen(root, path, H5P_DEFAULT);
    if (object < 0) return -1;
    (*static_cast<std::map<std::string, bool>*>(objects))[path] = H5Iget_type(object) == H5I_GROUP;
    return H5Oclose(object);
  };
  objects_[""] = true;
  check(H5Lvisit(opened, H5_INDEX_NAME, H5_ITER_NATIVE, note, &objects_));
  H5Iinc_ref(opened);
  file_ = opened;
}

Hdf5File::~Hdf5File() { H5Fclose(file_); }

bool Hdf5File::has_group(const std::string& path) const {
  return objects_.contains(path) && objects_.at(path);
}

std::vector<std::string> Hdf5File::datasets() const {
  std::vector<std::string> paths;
  for (const auto& [path, is_group] : objects_) {
    if (!is_group) paths.push_back(path);
  }
  return paths;
}

Tensor Hdf5File::read(const std::string& path) const {
  if (!objects_.contains(path)) fail("the weight '{}' is missing from the file", path);
  const Quiet quiet;
  const Handle dataset(H5Dopen2(file_, path.c_str(), H5P_DEFAULT));
  const Handle creation(H5Dget_create_plist(dataset));
  if (H5Pget_layout(creation) == H5D_VIRTUAL || H5Pget_external_count(creation) != 0) {
    fail("the weight '{}' lies in another file, which is not allowed", path);
  }
  const Handle space(H5Dget_space(dataset)), type(H5Dget_type(dataset));
  const std::optional<DType> dtype = element_type(type);
  if (!dtype) fail("the weight '{}' does not hold numbers", path);
  std::vector<hsize_t> sizes(check(H5Sget_simple_extent_ndims(space)));
  check(H5Sget_simple_extent_dims(space, sizes.data(), nullptr));
  const Shape shape(sizes.begin(), sizes.end());
  double size = bits(*dtype) / 8.0;
  for (const hsize_t extent : sizes) size *= static_cast<double>(extent);

  const bool big_endian = bits(*dtype) > 8 && *dtype != DType::BFloat16 && H5Tget_order(type) == H5T_ORDER_BE;
  const haddr_t offset = H5Dget_offset(dataset);
  const bool plain = offset != HADDR_UNDEF && !big_endian;
  const auto available = static_cast<double>(bytes_.bytes.size());
  if (plain ? static_cast<double>(offset) + size > available : size > available * kGreatestCompression) {
    fail("the weight '{}' is larger than the file, which is damaged or cut short", path);
  }
  if (plain)
    return Tensor::view(*dtype, shape, bytes_.bytes.subspan(offset, static_cast<size_t>(size)), bytes_.owner);

  const Handle wanted(H5Tcopy(type));
  if (big_endian) check(H5Tset_order(wanted, H5T_ORDER_LE));
  Tensor tensor(*dtype, shape);
  if (size > 0) check(H5Dread(dataset, wanted, H5S_ALL, H5S_ALL, H5P_DEFAULT, tensor.mutable_bytes().data()));
  return tensor;
}

std::optional<std::vector<std::string>> Hdf5File::strings(const std::string& group,
                                                          const std::string& name) const {
  const Quiet quiet;
  const std::string path = "/" + group;
  if (!has_group(group) || check(H5Aexists_by_name(file_, path.c_str(), name.c_str(), H5P_DEFAULT)) == 0) {
    return std::nullopt;
  }
  const Handle attribute(H5Aopen_by_name(file_, path.c_str(), name.c_str(), H5P_DEFAULT, H5P_DEFAULT));
  const Handle space(H5Aget_space(attribute)), type(H5Aget_type(attribute));
  const auto count = static_cast<size_t>(check(H5Sget_simple_extent_npoints(space)));
  std::vector<std::string> strings;
  // An empty list is saved as an array of floats.
  if (count == 0) return strings;
  const size_t width = H5Tget_size(type);
  if (H5Tget_class(type) != H5T_STRING || count > bytes_.bytes.size() / std::max<size_t>(width, 1)) {
    fail("the attribute '{}' does not hold text", name);
  }
  if (H5Tis_variable_str(type) > 0) {
    std::vector<char*> pointers(count);
    check(H5Aread(attribute, type, pointers.data()));
    for (char* pointer : pointers) {
      strings.emplace_back(pointer ? pointer : "");
      H5free_memory(pointer);
    }
    return strings;
  }
  std::vector<char> cells(count * width);
  check(H5Aread(attribute, type, cells.data()));
  for (size_t i = 0; i < count; ++i)
    strings.emplace_back(&cells[i * width], strnlen(&cells[i * width], width));
  return strings;
}

std::optional<std::string> Hdf5File::text(const std::string& group, const std::string& attribute) const {
  const auto all = strings(group, attribute);
  return all && !all->empty() ? std::optional(all->front()) : std::nullopt;
}

}  // namespace gingham::frontend::keras
