#include "devices/submissions.h"

#include <algorithm>

#include "support/numbers.h"

namespace gingham::devices {
namespace {

std::vector<Dispatch> slices_of(const Dispatch& whole, int64_t most_work, int64_t compute_units) {
  if (whole.work <= most_work) return {whole};
  // Kernels number their groups by the grid's width, so only its last axis can be cut.
  const size_t axis = whole.groups[2] > 1 ? 2 : whole.groups[1] > 1 ? 1 : 0;
  const int64_t count = whole.groups[axis];
  // With fewer groups than compute units, a slice would end no sooner.
  const int64_t length = std::max(count / ceil_div(whole.work, most_work), axis == 0 ? compute_units : 1);
  std::vector<Dispatch> slices;
  for (int64_t first = 0; first < count; first += length) {
    Dispatch& slice = slices.emplace_back(whole);
    slice.first_group[axis] = first;
    slice.groups[axis] = std::min(length, count - first);
    slice.work = std::max<int64_t>(whole.work / count, 1) * slice.groups[axis];
  }
  return slices;
}

}  // namespace

std::vector<Submission> cut_into_submissions(std::span<const Dispatch> dispatches, const ir::Target& target) {
  const int64_t most_work = target.limits.submission_work > 0 ? target.limits.submission_work : INT64_MAX;
  std::vector<Submission> submissions(1);
  int64_t work = 0;
  for (size_t i = 0; i < dispatches.size(); ++i) {
    for (Dispatch& slice : slices_of(dispatches[i], most_work, target.family.compute_units)) {
      if (work > 0 && slice.work > most_work - work) {
        submissions.emplace_back();
        work = 0;
      }
      work += slice.work;
      submissions.back().dispatches.push_back(std::move(slice));
      submissions.back().origins.push_back(i);
    }
  }
  return submissions;
}

}  // namespace gingham::devices
