#include <fstream>
#include <future>

#include "command.h"
#include "testing/tensors.h"

namespace gingham {
namespace {

namespace fs = std::filesystem;

class CacheTest : public CommandTest, public WithParamInterface<const char*> {
 protected:
  CacheTest() {
    const Model network = layers::Sequential(layers::Input({5}), layers::Dense({.units = 3}));
    network.save(path("model.gingham"));
    write_tensor(path("in.npy"), gingham::testing::random_tensor({2, 5}, 1));
  }

  std::string answer(const std::string& name) const {
    gingham({"run", path("model.gingham"), "-i", path("in.npy"), "-o", path(name), "--device", GetParam()});
    return content(path(name));
  }

  /// Gives each file of Gingham's and PoCL's caches the content that `change` makes of it.
  void damage(const std::function<void(std::string&)>& change) const {
    int count = 0;
    for (const fs::directory_entry& entry : fs::recursive_directory_iterator(path("cache"))) {
      if (!entry.is_regular_file() || entry.path().string().find("/mesa") != std::string::npos) continue;
      std::string text = content(entry.path());
      change(text);
      std::ofstream(entry.path(), std::ios::binary) << text;
      ++count;
    }
    EXPECT_GT(count, 0);
  }

  ScopedVariable cache{"XDG_CACHE_HOME", path("cache")};
};

INSTANTIATE_TEST_SUITE_P(, CacheTest, Values("opencl", "vulkan"),
                         [](const auto& test) { return test.param; });

TEST_P(CacheTest, ProcessesShareAnEmptyOneAndDamageOnlyCostsTime) {
  std::vector<std::future<std::string>> others;
  for (const char* name : {"a.npy", "b.npy"})
    others.push_back(std::async(std::launch::async, [=, this] { return answer(name); }));
  const std::string want = answer("c.npy");
  for (auto& other : others) EXPECT_EQ(other.get(), want);
  damage([](std::string& text) {
    text.resize(text.size() / 2);
    if (!text.empty()) text[text.size() / 2] ^= 1;
  });
  EXPECT_EQ(answer("d.npy"), want);
}

}  // namespace
}  // namespace gingham
