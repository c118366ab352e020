#include "devices/discovery/xml.h"

#include <fmt/ranges.h>

#include <algorithm>
#include <span>

#include "support/containers.h"
#include "support/fail.h"
#include "support/text.h"

namespace gingham::devices {

XmlFile::XmlFile(std::string name, std::string_view text, std::string_view root_name)
    : name_(std::move(name)) {
  if (text.starts_with("\xff\xfe") || text.starts_with("\xfe\xff"))
    fail("{}:1: the file is UTF-16; save it as UTF-8", name_);
  if (document_.Parse(text.data(), text.size()) != tinyxml2::XML_SUCCESS || !document_.RootElement()) {
    fail("{}:{}: not well-formed XML ({})", name_, std::max(document_.ErrorLineNum(), 1),
         document_.Error() ? document_.ErrorName() : "no element");
  }
  if (root().Name() != root_name)
    reject(root(), fmt::format("expected <{}>, not <{}>", root_name, root().Name()));
  if (const std::string version = attribute(root(), "version"); !version.empty() && version != "1") {
    reject(root(), fmt::format("format version {} needs a newer Gingham; this one reads version 1", version));
  }
}

std::vector<const XmlFile::Element*> XmlFile::children(const Element& parent, Names names) const {
  std::vector<const Element*> found;
  for (const Element* child = parent.FirstChildElement(); child; child = child->NextSiblingElement()) {
    if (!contains(names, child->Name())) {
      reject(*child, fmt::format("unknown element <{}>; <{}> holds {}", child->Name(), parent.Name(),
                                 fmt::join(std::span(names), ", ")));
    }
    found.push_back(child);
  }
  return found;
}

void XmlFile::allow_attributes(const Element& element, Names names) const {
  for (const tinyxml2::XMLAttribute* given = element.FirstAttribute(); given; given = given->Next()) {
    if (!contains(names, given->Name())) {
      reject(element, fmt::format("unknown attribute '{}'; <{}> takes {}", given->Name(), element.Name(),
                                  fmt::join(std::span(names), ", ")));
    }
  }
}

std::string XmlFile::attribute(const Element& element, const char* name, Names choices) const {
  const char* given = element.Attribute(name);
  if (!given) return "";
  if (std::empty(choices)) return std::string(trim(given));
  std::string value = lower_case(trim(given));
  if (!contains(choices, value))
    reject(element,
           fmt::format("{} is '{}', not one of {}", name, given, fmt::join(std::span(choices), ", ")));
  return value;
}

void XmlFile::reject(const Element& element, std::string_view why) const {
  fail("{}:{}: {}", name_, element.GetLineNum(), why);
}

}  // namespace gingham::devices
