#pragma once

#include <cstddef>
#include <functional>

namespace gingham {

/// Calls `work` once for each number below `count`, on as many threads as the process has usable cores. If
/// calls throw, one of the exceptions is rethrown after all threads have ended.
void parallel_for(size_t count, const std::function<void(size_t)>& work);

}  // namespace gingham
