#include "support/fail.h"

#include <filesystem>

namespace gingham {

void bug(std::string_view what, std::source_location where) {
  fail<InternalError>("internal error at {}:{}: {}",
                      std::filesystem::path(where.file_name()).filename().string(), where.line(), what);
}

}  // namespace gingham
