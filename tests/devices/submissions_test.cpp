#include "devices/submissions.h"

#include <gmock/gmock.h>

namespace gingham::devices {
namespace {

using ::testing::ElementsAre;

TEST(SubmissionsTest, GatherShortDispatchesAndSliceLongOnes) {
  const ir::Target target{.family = {.compute_units = 2}, .limits = {.submission_work = 100}};
  const std::vector<Dispatch> dispatches{
      {.work = 60}, {.work = 30}, {.groups = {10, 1, 1}, .work = 250}, {.work = 20}};
  std::vector<std::vector<size_t>> origins;
  std::vector<uint32_t> starts;
  for (const Submission& submission : cut_into_submissions(dispatches, target)) {
    origins.push_back(submission.origins);
    starts.push_back(submission.dispatches[0].first_group[0]);
  }
  EXPECT_THAT(origins, ElementsAre(ElementsAre(0, 1), ElementsAre(2), ElementsAre(2), ElementsAre(2, 2),
                                   ElementsAre(3)));
  EXPECT_THAT(starts, ElementsAre(0, 0, 3, 6, 0));
  EXPECT_EQ(cut_into_submissions(dispatches, {}).size(), 1);
}

}  // namespace
}  // namespace gingham::devices
