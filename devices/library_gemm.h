#pragma once

namespace gingham::devices {

/// Whether CLBlast is installed.
bool has_library_gemm();

}  // namespace gingham::devices
