#pragma once

#include <map>

#include "codegen/lower/kernel.h"
#include "codegen/memory/layouts.h"

namespace gingham::codegen {

/// A kernel with the buffers and the scalars that it is launched with.
struct BoundKernel {
  struct Bank {
    int buffer, bank;
    auto operator<=>(const Bank&) const = default;
  };

  Kernel kernel;
  /// For each global array.
  std::vector<Bank> bindings;
  /// For each scalar: a symbol, a loop's step or a number.
  std::vector<Expr> arguments;
};

/// Appends statements to a kernel. Expressions are given over tensors, and become legal ones over arrays
/// here. Arrays and variables are numbered as they come, so equal stages give the same text and are compiled
/// once.
class KernelBuilder {
 public:
  KernelBuilder(const Context& context, int64_t threads);
  KernelBuilder(const KernelBuilder&) = delete;
  KernelBuilder& operator=(const KernelBuilder&) = delete;

  const Context& context() const { return context_; }

  /// Sets the number of work-groups, and gives this one's.
  Expr group(const Expr& count);
  Expr thread() const { return result_.kernel.thread + 0; }
  int64_t threads() const { return size_hint(result_.kernel.thread.extent()); }

  /// `value`, which is known to lie in [0, extent).
  Expr let(const Expr& value, const Expr& extent);
  /// Runs over [begin, end), which lies in [0, extent) and holds at most `trips` values.
  void loop(const Expr& begin, const Expr& end, const Expr& extent, int64_t trips,
            const std::function<void(const Expr&)>& body);
  void loop(const Expr& count, const std::function<void(const Expr&)>& body);
  void unrolled_loop(int64_t count, const std::function<void(const Expr&)>& body);
  void when(const Expr& condition, const std::function<void()>& body);
  bool in_loop() const { return blocks_.size() > 1; }
  void barrier();

  /// How many neighbouring threads can exchange registers: a subgroup, or 1.
  int64_t subgroup_size() const;
  void subgroup_barrier();
  /// A register with the `value` of thread ^ distance.
  Expr shuffle(const Expr& value, int64_t distance);

  int declare_matrix(Matrix use);
  /// Loads a factor or stores a sum, whose first element is at `index` of a tile's last two dimensions.
  void move_matrix(int matrix, const Value& tile, const Dims& index, bool column_major);
  void multiply_matrices(int sum, int left, int right);

  /// A new register that holds `value`; the result reads it.
  Expr declare(const Expr& value, int64_t lanes);
  void assign(const Expr& place, const Expr& value);
  void add_product(const Expr& place, const Expr& a, const Expr& b);

  /// Starts a load of one element or an aligned vector, into a register that is new unless it is given.
  /// Nothing waits for it until landed() is used: float16 is widened only then, and a miss may become zero
  /// only then.
  Expr fetch(const Expr& load, int64_t lanes, std::optional<Expr> place);
  Expr landed(const Expr& load, const Expr& place) const;

  void store(const Value& target, const Dims& index, const Expr& value, const Expr& mask = true);
  /// Notes the size of a float where `wanted` holds. The kernel ends by reporting what it has noted.
  void observe(int range_check, const Expr& value, const Expr& wanted);
  /// Asks for the cache line `distance` elements past a load.
  void prefetch(const Expr& load, const Expr& distance);

  BoundKernel finish() &&;

 private:
  Axis variable(const Expr& extent);
  int array(int buffer, int bank);
  /// The array for an access at `offset`.
  int array(int buffer, int bank, const Expr& offset);
  Expr leaf(const Expr& expr, Rewriter& rewrite);
  Expr load(const Expr& expr, Rewriter& rewrite);
  /// The offset of an element in its buffer.
  Expr locate(const Value& tensor, const Dims& index);
  Expr bounds(const Value& tensor, const Dims& index) const;
  /// What is written to a buffer of 16-bit floats for `value`. It saturates, so that the layers after an
  /// overflow still show whether they have one of their own.
  Expr narrowed(const Buffer& buffer, const Expr& value, const Expr& wanted);
  /// A register that is zero when the kernel starts.
  Expr counter(int64_t lanes);
  void report_ranges();
  void append(Statement statement) { blocks_.back().push_back(std::move(statement)); }

  const Context& context_;
  BoundKernel result_;
  std::vector<Block> blocks_{1};
  std::map<BoundKernel::Bank, int> arrays_;
  std::map<int64_t, Expr> origins_;
  /// By range check and lanes: the registers for each kind of its words.
  std::map<std::pair<int, int64_t>, std::vector<Expr>> observed_;
  Rewriter resolve_;
  int64_t identities_ = 3;
};

}  // namespace gingham::codegen
