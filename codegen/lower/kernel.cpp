#include "codegen/lower/kernel.h"

#include <algorithm>

#include "ir/index/symbols.h"
#include "ir/print.h"
#include "ir/transforms/rewrite.h"
#include "support/containers.h"
#include "support/fail.h"
#include "support/numbers.h"

namespace gingham::codegen {

using namespace ir;

namespace {

void print(const Block& block, int depth, Printer& printer, std::string& text) {
  for (const Statement& statement : block) {
    text.append(2 * static_cast<size_t>(depth), ' ');
    if (const auto* write = std::get_if<Write>(&statement.kind)) {
      text +=
          fmt::format("a{}[{}] = {}", write->array, printer.text(write->offset), printer.text(write->value));
      if (!write->mask.is(1)) text += " if " + printer.text(write->mask);
      text += write->lanes > 1 ? fmt::format(" for i0 < {}\n", write->lanes) : "\n";
    } else if (const auto* let = std::get_if<Let>(&statement.kind)) {
      text += fmt::format("let {} = {}\n", printer.text(let->variable), printer.text(let->value));
    } else if (const auto* loop = std::get_if<For>(&statement.kind)) {
      text += fmt::format("for {} in [{}, {})\n", printer.text(loop->variable), printer.text(loop->begin),
                          printer.text(loop->end));
      print(loop->body, depth + 1, printer, text);
    } else if (const auto* when = std::get_if<When>(&statement.kind)) {
      text += fmt::format("if {}\n", printer.text(when->condition));
      print(when->body, depth + 1, printer, text);
    } else if (const auto* prefetch = std::get_if<Prefetch>(&statement.kind)) {
      text += fmt::format("prefetch a{}[{}]\n", prefetch->array, printer.text(prefetch->offset));
    } else if (const auto* shuffle = std::get_if<Shuffle>(&statement.kind)) {
      text += fmt::format("a{}[0] = {} of thread ^ {}\n", shuffle->array, printer.text(shuffle->value),
                          shuffle->distance);
    } else if (const auto* move = std::get_if<MatrixMove>(&statement.kind)) {
      text += fmt::format("m{} <-> a{}[{}], {} {} apart\n", move->matrix, move->array,
                          printer.text(move->offset), move->column_major ? "columns" : "rows", move->stride);
    } else if (const auto* product = std::get_if<MatrixProduct>(&statement.kind)) {
      text += fmt::format("m{} += m{} * m{}\n", product->sum, product->left, product->right);
    } else {
      text += std::get<Barrier>(statement.kind).subgroup ? "subgroup barrier\n" : "barrier\n";
    }
  }
}

int64_t local_bytes(const Kernel& kernel) {
  int64_t bytes = 0;
  for (const Array& array : kernel.arrays) bytes += codegen::local_bytes(array);
  return bytes;
}

class Verifier {
 public:
  explicit Verifier(const Kernel& kernel) : kernel_(kernel), bound_(kernel.scalars) {
    bound_.insert(bound_.end(), {kernel.group, kernel.thread});
  }

  /// Returns the loop iterations of one thread.
  int64_t check(const Block& block, bool uniform) {
    const size_t outer = bound_.size();
    int64_t iterations = 0;
    for (const Statement& statement : block) {
      if (const auto* write = std::get_if<Write>(&statement.kind)) {
        invariant(kernel_.arrays.at(write->array).written, "a write goes to an array marked as written");
        for (const Expr& expr : {write->offset, write->value, write->mask}) check(expr, write->lanes);
      } else if (const auto* let = std::get_if<Let>(&statement.kind)) {
        check(let->value, 1);
        bound_.push_back(let->variable);
      } else if (const auto* loop = std::get_if<For>(&statement.kind)) {
        check(loop->begin, 1);
        check(loop->end, 1);
        bound_.push_back(loop->variable);
        iterations +=
            loop->trips * (1 + check(loop->body, uniform && !uses(loop->end - loop->begin, kernel_.thread)));
        bound_.pop_back();
      } else if (const auto* when = std::get_if<When>(&statement.kind)) {
        check(when->condition, 1);
        iterations += check(when->body, uniform && !uses(when->condition, kernel_.thread));
      } else if (!std::holds_alternative<Prefetch>(statement.kind)) {
        invariant(uniform, "what threads do together, they reach equally often");
      }
    }
    bound_.erase(bound_.begin() + static_cast<ptrdiff_t>(outer), bound_.end());
    return iterations;
  }

 private:
  void check(const Expr& expr, int64_t lanes) const {
    visit(expr, [&](const Expr& part) {
      invariant(part.op() != Op::Load, "a kernel reads arrays, not tensors");
      if (part.op() == Op::Variable && is_vector(part)) {
        invariant(part.arg(0).is(static_cast<double>(lanes)), "a statement has one vector width");
      } else if (part.op() == Op::Variable || part.op() == Op::Symbol) {
        invariant(contains(bound_, part), "a variable is used inside its scope");
      }
      return true;
    });
  }

  const Kernel& kernel_;
  std::vector<Expr> bound_;
};

}  // namespace

Expr read(int array, DType type, const Expr& offset, const Expr& mask) {
  if (mask.is(0)) return Expr::integer(type, 0);
  return seal({.op = Op::Read, .type = type, .args = {offset, mask}, .value = {array}});
}

std::array<Expr, 3> grid_of(const Expr& count, const Limits& limits) {
  if (count->range.high <= limits.groups[0] || limits.groups[0] >= INT32_MAX) return {count, 1, 1};
  const Expr layers = ceil_div(count, limits.groups[0]);
  return {ceil_div(count, max(layers, 1)), layers, 1};
}

Expr loop_rounds(const Block& block) {
  Expr rounds = 0;
  for (const Statement& statement : block) {
    if (const auto* loop = std::get_if<For>(&statement.kind)) {
      const Expr count = loop->end - loop->begin;
      rounds = rounds + (count->variables == 0 ? count : loop->trips) * loop_rounds(loop->body);
    }
  }
  return max(rounds, 1);
}

int64_t local_bytes(const Array& array) {
  return array.space == Array::Space::Local ? round_up(array.size * bits(array.stored) / 8, 64) : 0;
}

std::optional<int64_t> scratch_bytes(const Kernel& kernel, const Target& target) {
  if (target.language != Language::OpenCL || !target.family.cpu || !kernel.thread.extent().is(1)) return {};
  return local_bytes(kernel);
}

std::string to_string(const Kernel& kernel) {
  constexpr std::array kSpaces{"global", "local", "register"};
  Printer printer;
  std::string text = fmt::format("kernel({})\n", printer.text(Axes{kernel.group, kernel.thread}));
  for (size_t i = 0; i < kernel.arrays.size(); ++i) {
    const Array& array = kernel.arrays[i];
    text += fmt::format("  {} {} a{}[{}]\n", kSpaces.at(static_cast<size_t>(array.space)), name(array.stored),
                        i, array.size ? std::to_string(array.size) : "");
  }
  print(kernel.body, 1, printer, text);
  return text;
}

void verify(const Kernel& kernel, const Limits& limits) {
  const int64_t bindings = std::ranges::count(kernel.arrays, Array::Space::Global, &Array::space);
  if (bindings > limits.bindings)
    fail("a kernel needs {} buffers, and the device binds at most {}", bindings, limits.bindings);
  invariant(local_bytes(kernel) <= limits.local_memory_bytes, "a kernel fits the device's local memory");
  invariant(size_hint(kernel.thread.extent()) <= limits.group_size, "a kernel fits the device's group size");
  invariant(!kernel.subgroups ||
                (limits.subgroup_size > 0 && size_hint(kernel.thread.extent()) % limits.subgroup_size == 0),
            "a kernel's subgroups are full");
  if (std::ssize(kernel.scalars) > limits.scalars) {
    fail("a kernel depends on {} changing sizes, and the device passes at most {}", kernel.scalars.size(),
         limits.scalars);
  }
  const int64_t iterations = Verifier(kernel).check(kernel.body, true);
  if (limits.loop_iterations > 0 && iterations >= limits.loop_iterations) {
    fail(
        "a kernel loops {} times, and this driver silently stops after {}; update it or choose another "
        "device",
        iterations, limits.loop_iterations);
  }
}

}  // namespace gingham::codegen
