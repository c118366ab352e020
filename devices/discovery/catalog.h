#pragma once

#include "devices/description.h"

namespace gingham::devices {

/// In the order of preference.
enum class Tier { Supported, Experimental, Unusable };

std::string_view name(Tier tier);

/// A device with the catalog's rules applied: its target is complete.
struct Candidate : Description {
  Tier tier = Tier::Experimental;
  std::string reason;
  /// A sentence for each feature that a rule took away.
  std::vector<std::string> overrides;
  /// Of the self-test, once that has passed; else 0.
  double gflops = 0;
};

/// What is known about vendors, drivers and their versions.
class Catalog {
 public:
  /// The built-in rules.
  Catalog();
  /// The built-in rules, then those of catalog.xml in the user's configuration folder.
  static Catalog with_user_rules();

  /// Adds rules that take precedence. Throws an Error with the file's name and the line at fault.
  void add(std::string file_name, std::string_view xml);

  /// `experimental` lifts the rules that bar a driver or take features away. Limits always hold.
  Candidate apply(Description device, bool experimental = false) const;

 private:
  struct Rule {
    std::string api, type, vendor, driver, name, except;
    std::vector<int> since, before;
    std::string tier, target, disable, reason;
    int64_t loop_iterations = -1;

    bool matches(const Description& device) const;
  };

  std::vector<Rule> rules_;
};

/// `device` with kernels made as for the named family. Its limits and features still bind.
ir::Target retarget(ir::Target device, std::string_view family);

/// The named family with the limits and features that its devices usually have, for compiling without one.
ir::Target typical_target(ir::Language language, std::string_view family);

}  // namespace gingham::devices
