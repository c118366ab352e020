#include "codegen/program.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "ir/print.h"
#include "support/fail.h"

namespace gingham::codegen {
namespace {

class ProgramPrinter {
 public:
  explicit ProgramPrinter(const Program& program) : program_(program) {}

  std::string print() {
    for (size_t i = 0; i < program_.memories.size(); ++i) {
      const Program::Memory& memory = program_.memories[i];
      line(fmt::format("m{}: {} bytes of {}{}", i, printer_.text(memory.bytes), name(memory.stored),
                       memory.constant ? ", constant" : ""));
    }
    line("inputs " + text(program_.inputs));
    print(program_.steps);
    line("outputs " + text(program_.outputs));
    return text_;
  }

  void operator()(const Program::Launch& launch) {
    std::vector<std::string> arguments;
    for (const auto& [memory, written] : launch.bindings)
      arguments.push_back(fmt::format("{}m{}", written ? "out " : "", memory));
    for (const ir::Expr& scalar : launch.scalars) arguments.push_back(printer_.text(scalar));
    line(fmt::format("kernel {} on {} groups ({})  # {}", launch.kernel,
                     ir::to_string(ir::Dims(launch.groups.begin(), launch.groups.end())),
                     fmt::join(arguments, ", "), program_.reports[launch.report].layers));
  }

  void operator()(const Program::Loop& loop) {
    nest(fmt::format("for {}{}", printer_.text(ir::Axes{loop.step}),
                     loop.condition ? " while " + text({*loop.condition}) : ""),
         loop.body);
  }

  void operator()(const Program::Branch& branch) {
    nest("if " + text({branch.condition}), branch.yes);
    nest("else", branch.no);
  }

  void operator()(const Program::HostCall& call) {
    line(fmt::format("{} = host {:?}({})", text(call.results), call.host.name, text(call.operands)));
  }

 private:
  void line(const std::string& text) { text_ += std::string(2 * depth_, ' ') + text + '\n'; }

  void print(const Program::Steps& steps) {
    for (const Program::Step& step : steps) std::visit(*this, step.kind);
  }

  void nest(const std::string& head, const Program::Steps& steps) {
    line(head);
    ++depth_;
    print(steps);
    --depth_;
  }

  std::string text(const std::vector<Program::Region>& regions) {
    std::vector<std::string> all;
    for (const Program::Region& region : regions) {
      all.push_back(fmt::format("m{}[{}]: {}", fmt::join(region.banks, "+m"), printer_.text(region.offset),
                                ir::to_string(region.type)));
    }
    return fmt::to_string(fmt::join(all, ", "));
  }

  const Program& program_;
  ir::Printer printer_;
  std::string text_;
  size_t depth_ = 0;
};

/// Follows the steps in order, noting the memories that hold something.
class ProgramVerifier {
 public:
  explicit ProgramVerifier(const Program& program) : program_(program) {
    // Only first banks are followed: a loop binds both places of what it carries before it has written the
    // second.
    for (const Program::Memory& memory : program.memories)
      filled_.push_back(memory.constant || memory.bytes.is(0) || memory.first > 0);
    for (const Program::Region& input : program.inputs) fill(input);
  }

  void check(const Program::Steps& steps) {
    for (const Program::Step& step : steps) std::visit(*this, step.kind);
  }

  void operator()(const Program::Launch& launch) {
    const Program::Kernel& kernel = program_.kernels.at(launch.kernel);
    invariant(launch.bindings.size() == kernel.bindings && launch.scalars.size() == kernel.scalars,
              "a launch gives each argument");
    for (const auto& [memory, written] : launch.bindings) {
      invariant(written ? !program_.memories.at(memory).constant : filled_.at(memory),
                "a kernel reads what was written, and writes no constant");
      filled_[memory] = true;
    }
  }

  void operator()(const Program::Loop& loop) { check(loop.body); }

  void operator()(const Program::Branch& branch) {
    check(branch.yes);
    check(branch.no);
  }

  void operator()(const Program::HostCall& call) {
    for (const Program::Region& result : call.results) fill(result);
  }

 private:
  void fill(const Program::Region& region) {
    for (const int memory : region.banks) filled_.at(memory) = true;
  }

  const Program& program_;
  std::vector<bool> filled_;
};

}  // namespace

std::string to_string(const Program& program) { return ProgramPrinter(program).print(); }

void verify(const Program& program) { ProgramVerifier(program).check(program.steps); }

}  // namespace gingham::codegen
