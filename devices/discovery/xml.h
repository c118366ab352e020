#pragma once

#include <tinyxml2.h>

#include <initializer_list>
#include <string>
#include <vector>

namespace gingham::devices {

/// A catalog or a settings file. Every error about it starts with its name and the line.
class XmlFile {
 public:
  using Element = tinyxml2::XMLElement;
  using Names = std::initializer_list<std::string_view>;

  /// The root must be called `root`, and its version, if it has one, must be 1.
  XmlFile(std::string name, std::string_view text, std::string_view root);

  const Element& root() const { return *document_.RootElement(); }

  /// The children of `parent`, each of which must have one of the names.
  std::vector<const Element*> children(const Element& parent, Names names) const;

  /// Refuses any other attribute, so that a misspelt one is not ignored.
  void allow_attributes(const Element& element, Names names) const;

  /// Empty if the attribute is absent. If there are `choices`, it must be one of them.
  std::string attribute(const Element& element, const char* name, Names choices = {}) const;

  [[noreturn]] void reject(const Element& element, std::string_view why) const;

 private:
  std::string name_;
  tinyxml2::XMLDocument document_;
};

}  // namespace gingham::devices
