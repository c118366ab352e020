#include "devices/discovery/settings.h"

#include "devices/discovery/xml.h"
#include "devices/memory_provider.h"
#include "support/os/files.h"
#include "support/text.h"

namespace gingham::devices {

std::filesystem::path settings_path() { return config_folder() / "settings.xml"; }

Settings read_settings(const std::filesystem::path& path) {
  Settings settings;
  if (std::error_code ignored; !exists(path, ignored)) return settings;
  const XmlFile file(path.string(), as_text(map_file(path).bytes), "settings");
  for (const XmlFile::Element* element : file.children(file.root(), {"device", "experimental", "memory"})) {
    const std::string_view kind = element->Name();
    if (kind == "device") {
      file.allow_attributes(*element, {"identity", "name"});
      settings.identity = file.attribute(*element, "identity");
      settings.name = file.attribute(*element, "name");
      if (settings.identity.empty()) file.reject(*element, "<device> has no identity");
    } else if (kind == "experimental") {
      file.allow_attributes(*element, {"enabled"});
      settings.experimental = file.attribute(*element, "enabled", {"true", "false"}) == "true";
    } else {
      file.allow_attributes(*element, {"provider"});
      settings.memory_provider = file.attribute(*element, "provider", kMemoryProviders);
    }
  }
  return settings;
}

void write_settings(const std::filesystem::path& path, const Settings& settings) {
  tinyxml2::XMLPrinter xml;
  const auto element = [&](const char* name,
                           std::initializer_list<std::pair<const char*, std::string>> attributes) {
    xml.OpenElement(name);
    for (const auto& [attribute, value] : attributes) xml.PushAttribute(attribute, value.c_str());
    xml.CloseElement();
  };
  xml.PushDeclaration(R"(xml version="1.0" encoding="UTF-8")");
  xml.OpenElement("settings");
  xml.PushAttribute("version", 1);
  if (!settings.identity.empty())
    element("device", {{"identity", settings.identity}, {"name", settings.name}});
  element("experimental", {{"enabled", settings.experimental ? "true" : "false"}});
  if (!settings.memory_provider.empty()) element("memory", {{"provider", settings.memory_provider}});
  xml.CloseElement();
  std::error_code ignored;  // write_file() names the cause.
  create_directories(path.parent_path(), ignored);
  write_file(path, std::string_view(xml.CStr()));
}

}  // namespace gingham::devices
