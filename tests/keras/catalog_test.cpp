// The manual and the cases, against the tables in the code.

#include "frontend/layers/catalog.h"

#include <gmock/gmock.h>

#include "cases.h"
#include "frontend/keras/archive.h"
#include "frontend/keras/tensorflow.h"

namespace gingham::testing {
namespace {

using Names = std::set<std::string>;

Names kinds(bool operations) {
  Names names;
  for (const frontend::layers::Kind& kind : frontend::layers::catalog()) {
    if (kind.operation == operations) names.insert(kind.name);
  }
  return names;
}

/// What stands in backquotes in the second column of the table under a heading.
Names documented(const std::string& heading) {
  const std::string page = read_text(GINGHAM_SOURCE_DIR "/docs/keras.md");
  const size_t start = page.find("## " + heading + "\n");
  const std::string section = page.substr(start, page.find("\n## ", start) - start);
  Names names;
  for (const std::string_view line : split(section, '\n')) {
    if (!line.starts_with('|')) continue;
    const std::vector<std::string_view> pieces = split(split(line, '|').at(2), '`');
    for (size_t i = 1; i < pieces.size(); i += 2) names.emplace(pieces[i]);
  }
  return names;
}

TEST(KerasManual, ListsJustTheLayersThatExist) {
  EXPECT_THAT(documented("Layers"), ::testing::ContainerEq(kinds(false)));
}

TEST(KerasManual, ListsJustTheFunctionsThatExist) {
  Names names = kinds(true);
  for (const std::string_view function : frontend::keras::tensorflow_functions()) {
    EXPECT_TRUE(frontend::keras::find_tensorflow_function(function)) << function;
    names.insert("tf." + std::string(function));
  }
  EXPECT_THAT(documented("Functions"), ::testing::ContainerEq(names));
}

TEST(KerasCases, HoldEveryLayer) {
  std::string configurations;
  for (const std::string& name : keras_case_names()) {
    const std::filesystem::path file = keras_case(name) / "model.keras";
    if (exists(file)) configurations += as_text(frontend::keras::Archive(file).read("config.json").bytes);
  }
  for (const std::string& layer : kinds(false)) {
    EXPECT_NE(configurations.find("\"class_name\": \"" + layer + '"'), std::string::npos) << layer;
  }
}

}  // namespace
}  // namespace gingham::testing
