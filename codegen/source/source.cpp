#include "codegen/source/source.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <cmath>
#include <unordered_set>

#include "codegen/source/dialect.h"
#include "ir/index/algebra.h"
#include "ir/index/index_map.h"
#include "ir/transforms/rewrite.h"
#include "support/fail.h"

namespace gingham::codegen {

using namespace ir;

namespace {

/// Whether a mask that holds in a vector's first and last lanes holds in all between.
bool is_convex(const Expr& mask, const Axis& lane) {
  return std::ranges::all_of(conjuncts(mask), [&](const Expr& part) {
    return !is_vector(part) || (part.op() == Op::Less && part.arg(0).type() == DType::Index &&
                                coefficient_of(part.arg(0) - part.arg(1), lane));
  });
}

/// Of a Float16 register.
ValueType words_for(int64_t lanes) { return {DType::UInt32, lanes / 2}; }

class SourcePrinter {
 public:
  SourcePrinter(const Kernel& kernel, const Target& target)
      : kernel_(kernel),
        target_(target),
        dialect_(target.language == Language::Glsl ? glsl_dialect() : opencl_dialect(target.family.cpu)) {}

  std::string print() {
    std::vector<std::string> scalars;
    for (const Expr& scalar : kernel_.scalars) scalars.push_back(text(scalar));

    if (!grid_of(kernel_.group.extent(), target_.limits)[1].is(1)) dismiss_spare_groups();
    for (size_t id = 0; id < kernel_.arrays.size(); ++id) {
      const Array& array = kernel_.arrays[id];
      if (array.space == Array::Space::Register)
        line("{} r{};",
             array.stored == DType::Float16 ? dialect_.type(words_for(array.size))
                                            : declared_type({array.stored, array.size}),
             id);
    }
    print(kernel_.body);
    return dialect_.file(kernel_, scalars, out_, target_);
  }

 private:
  /// A value that has been given a name, which serves until its scope ends or what it read may have changed.
  struct Temporary {
    std::string name;
    int depth;
    /// Bit (number mod 64) for each written array behind it.
    uint64_t arrays;
  };

  template <typename... Args>
  void line(fmt::format_string<Args...> format, Args&&... args) {
    out_.append(2 * static_cast<size_t>(depth_), ' ');
    fmt::format_to(std::back_inserter(out_), format, std::forward<Args>(args)...);
    out_ += '\n';
  }

  void scope(const std::string& opening, const std::function<void()>& body) {
    line("{} {{", opening);
    ++depth_;
    body();
    --depth_;
    std::erase_if(temporaries_, [&](const auto& entry) { return entry.second.depth > depth_; });
    line("}}");
  }

  /// A grid in layers has more groups than it needs. PoCL 7 gets barriers after a return wrong, so where
  /// there may be some, those groups repeat the last one's work and store nothing.
  void dismiss_spare_groups() {
    const std::string count = text(kernel_.group.extent());
    repeats_last_ = !kernel_.thread.extent().is(1) &&
                    std::ranges::count(kernel_.arrays, Array::Space::Local, &Array::space) > 0;
    if (!repeats_last_) return line("if (group >= {}) return;", count);
    line("bool needed = group < {};", count);
    line("int place = needed ? group : {} - 1;", count);
  }

  void forget(uint64_t arrays) {
    std::erase_if(temporaries_, [&](const auto& entry) { return entry.second.arrays & arrays; });
  }

  void print(const Block& block) {
    for (const Statement& statement : block)
      std::visit([&](const auto& kind) { print(kind); }, statement.kind);
  }

  void print(const Let& let) {
    line("{} {} = {};", dialect_.type({DType::Index}), text(let.variable), text(let.value));
  }

  void print(const Barrier& barrier) {
    line("{};", dialect_.barrier(barrier.subgroup));
    forget(~uint64_t{0});
  }

  void print(const Shuffle& shuffle) {
    line("r{} = {};", shuffle.array,
         dialect_.shuffle(shuffle.value.type(), text(shuffle.value), shuffle.distance));
  }

  void print(const MatrixMove& move) {
    line("{};",
         dialect_.matrix_move(move, kernel_.matrices[move.matrix], access(move.array, move.offset, 4)));
    moves_[move.matrix] = &move;
    forget(uint64_t{1} << move.array % 64);
  }

  void print(const MatrixProduct& product) {
    line("{};", dialect_.matrix_product(product.sum, *moves_.at(product.left), *moves_.at(product.right)));
  }

  void print(const Prefetch& prefetch) {
    line("{};", dialect_.prefetch(prefetch.array, text(prefetch.offset)));
  }

  void print(const For& loop) {
    const std::string counter = text(loop.variable), begin = text(loop.begin);
    const std::string opening = dialect_.loop(counter, begin, text(loop.end), loop.trips);
    forget(~uint64_t{0});
    if (loop.unrolled) line("{}", dialect_.unroll());
    // Clang would unroll a short loop over chunks, put off all its arithmetic, and spill what it has read.
    const auto waits = [](const Statement& each) { return std::holds_alternative<Barrier>(each.kind); };
    if (target_.language == Language::OpenCL && !loop.unrolled && std::ranges::any_of(loop.body, waits))
      line("#pragma unroll 1");
    scope(opening, [&] { print(loop.body); });
  }

  void print(const When& when) {
    scope(fmt::format("if ({})", text(when.condition)), [&] { print(when.body); });
  }

  void print(const Write& write) {
    lanes_ = write.lanes;
    note_repeats(write.value);
    const Array& array = kernel_.arrays[write.array];
    awaited_ =
        array.space == Array::Space::Register && target_.language == Language::OpenCL ? write.value : Expr();
    if (array.space == Array::Space::Register && array.stored == DType::Float16) {
      line("r{} = {};", write.array, words(write.value));
    } else if (array.space == Array::Space::Register) {
      line("r{} = {};", write.array, operand(write.value, lanes_));
    } else if (array.space == Array::Space::Local && array.stored == DType::Float16 &&
               is_words(write.value)) {
      line("{}{};", guard(write.mask),
           dialect_.store_words(access(write.array, in_lane(write.offset, 0), lanes_), words(write.value)));
    } else if (lanes_ == 1) {
      store(write, text(write.value), 1);
    } else {
      const std::string value = name({write.value.type(), lanes_}, operand(write.value, lanes_));
      access_vector(
          write.offset, write.mask,
          [&](const Expr& offset, const Expr& mask) {
            store({write.array, offset, {}, mask}, value, lanes_);
          },
          [&] { store_lanes(write, value); });
    }
    forget(uint64_t{1} << write.array % 64);
  }

  /// Whether a value is a Float16 register as it is, or that or zero.
  bool is_words(const Expr& value) const {
    if (value.op() == Op::Select)
      return !is_vector(value.arg(0)) && value.arg(2).is(0) && is_words(value.arg(1));
    if (value.op() != Op::Read || value.arg(0).op() != Op::Variable) return false;
    const Array& array = kernel_.arrays[value->value.integer];
    return array.space == Array::Space::Register && array.stored == DType::Float16;
  }

  /// A vector of float16 elements, not widened.
  std::string words(const Expr& value) {
    std::string zero = dialect_.vector(words_for(lanes_), {"0"});
    if (value.is(0)) return zero;
    if (value.op() == Op::Select)
      return fmt::format("({} ? {} : {})", text(value.arg(0)), words(value.arg(1)), zero);
    if (is_words(value)) return fmt::format("r{}", value->value.integer);
    const Access all = access(static_cast<int>(value->value.integer), in_lane(value.arg(0), 0), lanes_);
    invariant(all.aligned && !is_vector(value.arg(1)), "a Float16 register takes aligned reads");
    const std::string load = dialect_.load_words(all);
    return value.arg(1).is(1) ? load : fmt::format("{} ? {} : {}", text(value.arg(1)), load, zero);
  }

  void store(const Write& write, const std::string& value, int64_t lanes) {
    const Access place = access(write.array, write.offset, lanes);
    const std::string statement =
        write.atomic ? fmt::format(fmt::runtime(dialect_.atomic(*write.atomic)), dialect_.load(place), value)
                     : dialect_.store(place, value);
    const bool spared = repeats_last_ && kernel_.arrays[write.array].space == Array::Space::Global;
    line("{}{}{};", spared ? "if (needed) " : "", guard(write.mask), statement);
  }

  std::string guard(const Expr& mask) { return mask.is(1) ? "" : fmt::format("if ({}) ", text(mask)); }

  void store_lanes(const Write& write, const std::string& value) {
    for (int64_t lane = 0; lane < lanes_; ++lane) {
      const Expr mask = in_lane(write.mask, lane);
      if (!mask.is(0))
        store({write.array, in_lane(write.offset, lane), {}, mask}, dialect_.swizzle(value, {lane}), 1);
    }
  }

  Expr in_lane(const Expr& expr, const Expr& lane) const {
    return substitute(expr, {lane_axis(lanes_)}, {lane});
  }

  Access access(int id, const Expr& offset, int64_t lanes) {
    const bool aligned = 4 * lanes <= target_.limits.binding_alignment && divisible(offset, lanes);
    return {
        id, kernel_.arrays[id], offset, lanes, aligned, [this](const Expr& index) { return text(index); }};
  }

  /// Accesses neighbouring elements at once where all lanes are wanted, and lane by lane otherwise.
  void access_vector(const Expr& offset, const Expr& mask,
                     const std::function<void(const Expr&, const Expr&)>& whole,
                     const std::function<void()>& by_lane) {
    const Axis lane = lane_axis(lanes_);
    if (coefficient_of(offset, lane) != 1 || !is_convex(mask, lane)) return by_lane();
    if (!is_vector(mask)) return whole(in_lane(offset, 0), mask);
    const Expr all = in_lane(mask, 0) & in_lane(mask, lanes_ - 1);
    if (all.is(0)) return by_lane();
    scope(fmt::format("if ({})", text(all)), [&] { whole(in_lane(offset, 0), true); });
    scope("else", by_lane);
  }

  ValueType type_of(const Expr& expr) const { return {expr.type(), is_vector(expr) ? lanes_ : 1}; }

  std::string declared_type(ValueType type) const {
    return fmt::format("{}{}", is_float(type.element) ? dialect_.exact() : "", dialect_.type(type));
  }

  std::string name(ValueType type, const std::string& value) {
    line("{} t{}{}{};", declared_type(type), names_, value.empty() ? "" : " = ", value);
    return fmt::format("t{}", names_++);
  }

  void note_repeats(const Expr& root) {
    std::unordered_set<Hash> seen;
    visit(root, [&](const Expr& part) {
      for (const Expr& arg : part.args()) {
        if (!seen.insert(arg.hash()).second) repeated_.insert(arg.hash());
      }
      return !temporaries_.contains(part.hash());
    });
  }

  uint64_t written_arrays(const Expr& expr) {
    if (!expr->has_loads) return 0;
    if (const auto found = written_arrays_.find(expr.hash()); found != written_arrays_.end())
      return found->second;
    uint64_t arrays = expr.op() == Op::Read && kernel_.arrays[expr->value.integer].written
                          ? uint64_t{1} << expr->value.integer % 64
                          : 0;
    for (const Expr& arg : expr.args()) arrays |= written_arrays(arg);
    return written_arrays_[expr.hash()] = arrays;
  }

  /// The expression as a vector of `lanes`, or as it is if that is 1.
  std::string operand(const Expr& expr, int64_t lanes) {
    return lanes > 1 && !is_vector(expr) ? dialect_.vector({expr.type(), lanes}, {text(expr)}) : text(expr);
  }

  std::string text(const Expr& expr) {
    if (expr.op() == Op::Literal) return literal(expr);
    if (expr.op() == Op::Symbol) return fmt::format("s{}", expr->value.integer);
    if (expr.op() == Op::Variable) return variable(expr);
    if (expr.op() == Op::Read && kernel_.arrays[expr->value.integer].space == Array::Space::Register)
      return register_lanes(expr);
    if (const auto found = temporaries_.find(expr.hash()); found != temporaries_.end())
      return found->second.name;
    std::string value = spell(expr);
    constexpr size_t kLongest = 100;
    const bool costly = expr.op() == Op::Read || (expr.type() == DType::Index && expr.op() >= Op::Div);
    // Compilers fuse a product into a sum only within one statement, and GLSL's `precise` needs a variable.
    const bool rounds = is_float(expr.type()) && expr.op() >= Op::Add && expr.op() <= Op::Div;
    if (!costly && !rounds && !repeated_.contains(expr.hash()) && value.size() < kLongest) return value;
    return temporaries_
        .emplace(expr.hash(), Temporary{name(type_of(expr), value), depth_, written_arrays(expr)})
        .first->second.name;
  }

  std::string literal(const Expr& expr) const {
    const DType type = expr.type();
    const std::string_view suffix = dialect_.suffix(type);
    if (type == DType::Bool) return expr.is(1) ? "true" : "false";
    if (is_float(type)) {
      const double value = expr->value.real;
      const auto single = static_cast<float>(value);
      if (type == DType::Float64 && std::isfinite(value)) return fmt::format("({:#}{})", value, suffix);
      if (std::isfinite(single))
        return fmt::format(fmt::runtime(std::signbit(single) ? "({:#}{})" : "{:#}{}"), single, suffix);
      return dialect_.convert({type},
                              dialect_.reinterpret({DType::Float32}, DType::UInt32,
                                                   fmt::format("{:#x}u", std::bit_cast<uint32_t>(single))));
    }
    const int64_t value = type == DType::Index
                              ? std::clamp<int64_t>(expr->value.integer, INT32_MIN, INT32_MAX)
                              : expr->value.integer;
    if (value >= 0 || !is_signed(type)) return fmt::format("{}{}", static_cast<uint64_t>(value), suffix);
    // The most negative value is not the negation of any literal.
    return value > INT32_MIN ? fmt::format("({}{})", value, suffix)
                             : fmt::format("({}{} - 1)", value + 1, suffix);
  }

  std::string variable(const Expr& expr) const {
    if (expr == kernel_.group) return repeats_last_ ? "place" : "group";
    if (expr == kernel_.thread) return "thread";
    if (!is_vector(expr)) return fmt::format("i{}", expr->value.integer);
    std::vector<std::string> numbers;
    for (int64_t lane = 0; lane < lanes_; ++lane) numbers.push_back(std::to_string(lane));
    return dialect_.vector({DType::Index, lanes_}, numbers);
  }

  std::string register_lanes(const Expr& expr) const {
    std::string whole = fmt::format("r{}", expr->value.integer);
    const Array& array = kernel_.arrays[expr->value.integer];
    if (array.stored == DType::Float16) whole = dialect_.widen(whole, array.size);
    if (expr.arg(0).op() == Op::Variable || array.size == 1) return whole;
    std::vector<int64_t> lanes;
    for (int64_t lane = 0; lane < type_of(expr).lanes; ++lane)
      lanes.push_back(*in_lane(expr.arg(0), lane).as_integer());
    return dialect_.swizzle(whole, lanes);
  }

  std::string spell(const Expr& expr) {
    const ValueType type = type_of(expr);
    switch (expr.op()) {
      case Op::Read: return spell_read(expr);
      case Op::Linear: return spell_sum(expr);
      case Op::Cast:
        return expr.arg(0).type() == DType::Float16
                   ? opencl_rounded_to_half(text(expr.arg(0).arg(0)), type.lanes)
                   : dialect_.convert(type, text(expr.arg(0)));
      case Op::Bitcast: return dialect_.reinterpret(type, expr.arg(0).type(), text(expr.arg(0)));
      default: break;
    }
    std::array<std::string, 3> args;
    const bool selects = expr.op() == Op::Select;
    for (size_t i = 0; i < expr.args().size(); ++i)
      args[i] = operand(expr.arg(i), selects && i == 0 ? 1 : type.lanes);
    if (type.element == DType::Index && (expr.op() == Op::Div || expr.op() == Op::Mod))
      return spell_division(expr, args[0], args[1]);
    if (type.element == DType::Index && type.lanes == 1 && (expr.op() == Op::Min || expr.op() == Op::Max)) {
      // An index may be wider than a literal, and these functions take one type.
      for (size_t i = 0; i < 2; ++i) args[i] = dialect_.convert(type, args[i]);
    }
    if (expr.op() >= Op::Add && expr.op() <= Op::Mul &&
        (type.element == DType::Int32 || type.element == DType::Int64))
      return dialect_.wrapping(expr.op(), type, args[0], args[1]);
    const std::string_view format = dialect_.spelling(expr.op(), {expr.args().back().type(), type.lanes},
                                                      selects && is_vector(expr.arg(0)));
    invariant(!format.empty(), "legalisation leaves only operations that the language has");
    const std::string value = fmt::format(fmt::runtime(format), args[0], args[1], args[2]);
    return std::isalpha(format[0]) ? value : fmt::format("({})", value);
  }

  /// The divisor is positive. For a negative a, floor(a / b) is ~(~a / b). Unsigned division by a number is
  /// the cheaper, but clang does not step the addresses of a loop that depend on an unsigned division by a
  /// variable.
  std::string spell_division(const Expr& expr, const std::string& a, const std::string& b) {
    const ValueType type = type_of(expr),
                    bare{expr.arg(1).op() == Op::Literal ? DType::UInt32 : DType::Int32, type.lanes};
    const auto on_magnitude = [&](const std::string& x, char sign) {
      return dialect_.convert(
          type, fmt::format("({} {} {})", dialect_.convert(bare, x), sign, dialect_.convert(bare, b)));
    };
    if (expr.arg(0)->range.low >= 0) return on_magnitude(a, expr.op() == Op::Div ? '/' : '%');
    const std::string flip = name(type, fmt::format("{} >> 31", a));
    const std::string quotient =
        fmt::format("({} ^ {})", on_magnitude(fmt::format("({} ^ {})", a, flip), '/'), flip);
    return expr.op() == Op::Div ? quotient : fmt::format("({} - {} * {})", a, quotient, b);
  }

  std::string spell_sum(const Expr& expr) {
    // Terms of outer loops come first, so that drivers can hoist their partial sums.
    std::vector<Linear::Term> terms = Linear(expr).terms;
    std::ranges::stable_sort(terms, {}, [](const Linear::Term& term) {
      return std::pair(is_vector(term.atom), term.atom->variables);
    });
    std::string sum;
    for (const auto& [atom, coefficient] : terms) {
      sum += coefficient < 0 ? (sum.empty() ? "-" : " - ") : (sum.empty() ? "" : " + ");
      const std::string term = operand(atom, type_of(expr).lanes);
      sum += std::abs(coefficient) == 1 ? term : fmt::format("{} * {}", term, literal(std::abs(coefficient)));
    }
    const int64_t constant = expr->value.integer;
    return constant == 0
               ? fmt::format("({})", sum)
               : fmt::format("({} {} {})", sum, constant < 0 ? '-' : '+', literal(std::abs(constant)));
  }

  std::string spell_read(const Expr& expr) {
    const auto id = static_cast<int>(expr->value.integer);
    const ValueType type = type_of(expr);
    const auto or_zero = [&](const Expr& mask, const std::string& value) {
      return fmt::format("{} ? {} : {}", text(mask), value,
                         operand(Expr::integer(type.element, 0), type.lanes));
    };
    const auto whole = [&](const Expr& offset, const Expr& mask) {
      if (!mask.is(1) && !target_.family.cpu && !kernel_.arrays[id].written && expr != awaited_) {
        // A GPU's compiler branches around a masked load, and then waits for it before it starts the next.
        const int64_t unit = access(id, offset, type.lanes).aligned ? type.lanes : 1;
        const std::string any =
            name(type, dialect_.load(access(id, select(mask, offset / unit, 0) * unit, type.lanes)));
        return or_zero(mask, any);
      }
      const std::string value = dialect_.load(access(id, offset, type.lanes));
      return mask.is(1) ? value : or_zero(mask, value);
    };
    if (type.lanes == 1) return whole(expr.arg(0), expr.arg(1));
    if (coefficient_of(expr.arg(0), lane_axis(lanes_)) == 1 && !is_vector(expr.arg(1)))
      return whole(in_lane(expr.arg(0), 0), expr.arg(1));
    const std::string result = name(type, "");
    access_vector(
        expr.arg(0), expr.arg(1),
        [&](const Expr& offset, const Expr& mask) { line("{} = {};", result, whole(offset, mask)); },
        [&] {
          std::vector<std::string> lanes;
          for (int64_t lane = 0; lane < lanes_; ++lane) lanes.push_back(text(in_lane(expr, lane)));
          line("{} = {};", result, dialect_.vector(type, lanes));
        });
    return result;
  }

  const Kernel& kernel_;
  const Target& target_;
  const Dialect& dialect_;
  std::string out_;
  int depth_ = 1, names_ = 0;
  bool repeats_last_ = false;
  /// Of the statement being printed.
  int64_t lanes_ = 1;
  /// Its value, if that only goes to a register, where OpenCL leaves a masked load in flight.
  Expr awaited_;
  std::unordered_map<Hash, Temporary> temporaries_;
  std::unordered_set<Hash> repeated_;
  /// The last of each matrix.
  std::unordered_map<int, const MatrixMove*> moves_;
  std::unordered_map<Hash, uint64_t> written_arrays_;
};

}  // namespace

std::string print_source(const Kernel& kernel, const Target& target) {
  return SourcePrinter(kernel, target).print();
}

}  // namespace gingham::codegen
