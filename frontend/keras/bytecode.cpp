#include "frontend/keras/bytecode.h"

#include <algorithm>
#include <utility>

#include "support/fail.h"

namespace gingham::frontend::keras {
namespace {

using enum Instruction::Kind;

/// Releases whose opcodes agree. 3.11 and 3.12 differ only in ways that each instruction shows.
enum Dialect { k2_7, k3_5, k3_6, k3_11, k3_13, kDialects };

/// Python's opcodes, under the names that most releases give them.
enum class Opcode {
  Nop,
  Resume,
  PushNull,
  Precall,
  CopyFreeVars,
  ListToTuple,
  UnaryPositive,
  ExtendedArg,
  LoadConst,
  ReturnConst,
  ReturnValue,
  LoadFast,
  LoadDeref,
  StoreFast,
  LoadFastLoadFast,
  StoreFastLoadFast,
  StoreFastStoreFast,
  LoadGlobal,
  LoadAttr,
  LoadMethod,
  UnaryNegative,
  UnaryInvert,
  BinaryOp,
  BinarySubscr,
  BinarySlice,
  CompareOp,
  BuildTuple,
  BuildList,
  BuildSlice,
  ListExtend,
  UnpackSequence,
  RotTwo,
  Swap,
  KwNames,
  Call,
  CallKw,
  Intrinsic,
};

struct Numbering {
  Opcode opcode;
  /// In each dialect; 0 where it has none.
  std::array<uint8_t, kDialects> numbers;
};

constexpr Numbering kOpcodes[] = {
    {Opcode::Nop, {9, 9, 9, 9, 30}},
    {Opcode::Resume, {0, 0, 0, 151, 149}},
    {Opcode::PushNull, {0, 0, 0, 2, 34}},
    {Opcode::Precall, {0, 0, 0, 166, 0}},
    {Opcode::CopyFreeVars, {0, 0, 0, 149, 62}},
    {Opcode::ListToTuple, {0, 0, 0, 82, 0}},
    {Opcode::UnaryPositive, {10, 10, 10, 10, 0}},
    {Opcode::ExtendedArg, {145, 144, 144, 144, 71}},
    {Opcode::LoadConst, {100, 100, 100, 100, 83}},
    {Opcode::ReturnConst, {0, 0, 0, 121, 103}},
    {Opcode::ReturnValue, {83, 83, 83, 83, 36}},
    {Opcode::LoadFast, {124, 124, 124, 124, 85}},
    {Opcode::LoadDeref, {136, 136, 136, 137, 84}},
    {Opcode::StoreFast, {125, 125, 125, 125, 110}},
    {Opcode::LoadFastLoadFast, {0, 0, 0, 0, 88}},
    {Opcode::StoreFastLoadFast, {0, 0, 0, 0, 111}},
    {Opcode::StoreFastStoreFast, {0, 0, 0, 0, 112}},
    {Opcode::LoadGlobal, {116, 116, 116, 116, 91}},
    {Opcode::LoadAttr, {106, 106, 106, 106, 82}},
    {Opcode::LoadMethod, {0, 0, 160, 160, 0}},
    {Opcode::UnaryNegative, {11, 11, 11, 11, 42}},
    {Opcode::UnaryInvert, {15, 15, 15, 15, 41}},
    {Opcode::BinaryOp, {0, 0, 0, 122, 45}},
    {Opcode::BinarySubscr, {25, 25, 25, 25, 5}},
    {Opcode::BinarySlice, {0, 0, 0, 26, 4}},
    {Opcode::CompareOp, {107, 107, 107, 107, 58}},
    {Opcode::BuildTuple, {102, 102, 102, 102, 52}},
    {Opcode::BuildList, {103, 103, 103, 103, 47}},
    {Opcode::BuildSlice, {133, 133, 133, 133, 50}},
    {Opcode::ListExtend, {0, 0, 162, 162, 81}},
    {Opcode::UnpackSequence, {92, 92, 92, 92, 117}},
    {Opcode::RotTwo, {2, 2, 2, 0, 0}},
    {Opcode::Swap, {0, 0, 0, 99, 115}},
    {Opcode::KwNames, {0, 0, 0, 172, 0}},
    {Opcode::Call, {131, 131, 131, 171, 53}},
    {Opcode::Call, {0, 0, 161, 0, 0}},
    {Opcode::CallKw, {0, 0, 141, 0, 57}},
    {Opcode::Intrinsic, {0, 0, 0, 173, 55}},
};

struct BinaryOperator {
  std::string_view name;
  /// Its opcodes before 3.11, and its argument to BINARY_OP since.
  uint8_t opcode, in_place;
  int argument;
};

constexpr BinaryOperator kOperators[] = {
    {"Add", 23, 55, 0},       {"LogicalAnd", 64, 77, 1},  {"FloorDivide", 26, 28, 2},
    {"Matmul", 16, 17, 4},    {"Multiply", 20, 57, 5},    {"Mod", 22, 59, 6},
    {"LogicalOr", 66, 79, 7}, {"Power", 19, 67, 8},       {"Subtract", 24, 56, 10},
    {"Divide", 27, 29, 11},   {"LogicalXor", 65, 78, 12}, {"ClassicDivide", 21, 58, -1},
};

constexpr std::string_view kComparisons[] = {"Less",     "LessEqual", "Equal",
                                             "NotEqual", "Greater",   "GreaterEqual"};

class Decoder {
 public:
  explicit Decoder(const Code& code) : code_(code), dialect_(find_dialect()) {}

  std::vector<Instruction> run() {
    while (done_.empty() || done_.back().kind != Return) {
      number_ = byte(at_++);
      // Before 3.6 only the higher opcodes have an argument, of two bytes.
      const int width = dialect_ >= k3_6 ? 1 : number_ >= 90 ? 2 : 0;
      size_t argument = std::exchange(extension_, 0) << (8 * width);
      for (int i = 0; i < width; ++i) argument |= size_t{byte(at_++)} << (8 * i);
      for (caches_ = 0; dialect_ >= k3_11 && at_ < code_.bytecode.size() && byte(at_) == 0; at_ += 2)
        ++caches_;
      const std::optional<Opcode> opcode = find_opcode(number_, dialect_);
      opcode ? translate(*opcode, argument & 0xffffff) : translate_old_operator();
    }
    return std::move(done_);
  }

 private:
  uint8_t byte(size_t at) const {
    if (at >= code_.bytecode.size()) fail("its code is cut short");
    return static_cast<uint8_t>(code_.bytecode[at]);
  }

  static std::optional<Opcode> find_opcode(uint8_t number, Dialect dialect) {
    const auto* row =
        std::ranges::find_if(kOpcodes, [&](const Numbering& any) { return any.numbers[dialect] == number; });
    return number == 0 || row == std::end(kOpcodes) ? std::nullopt : std::optional(row->opcode);
  }

  Dialect find_dialect() const {
    if (code_.layout == Code::Layout::Python2) return k2_7;
    // From 3.6 the last instruction has an argument too, which is 0.
    if (code_.layout == Code::Layout::Python3) return code_.bytecode.ends_with('\0') ? k3_6 : k3_5;
    for (const Dialect dialect : {k3_11, k3_13}) {
      if (find_opcode(byte(code_.closure_size > 0 ? 2 : 0), dialect) == Opcode::Resume) return dialect;
    }
    fail("its code is from a Python newer than 3.13");
  }

  [[noreturn]] void refuse() const {
    fail(
        "it is more than a plain expression: it has a branch, a loop, a statement or an operator that is not "
        "supported (opcode {})",
        number_);
  }

  void emit(Instruction::Kind kind, size_t argument = 0, std::string_view name = {}) {
    done_.push_back({kind, argument, name});
  }

  template <typename Matches>
  void emit_operator(const Matches& matches) {
    const auto* row = std::ranges::find_if(kOperators, matches);
    if (row == std::end(kOperators)) refuse();
    emit(Operator, 2, row->name);
  }

  void translate_old_operator() {
    constexpr uint8_t kFirstSlice = 30;
    if (dialect_ == k2_7 && number_ >= kFirstSlice && number_ < kFirstSlice + 4)
      return emit(SubscriptSlice, number_ - kFirstSlice);
    if (dialect_ >= k3_11) refuse();
    emit_operator(
        [&](const BinaryOperator& row) { return row.opcode == number_ || row.in_place == number_; });
  }

  /// The marks that tell a method's call from a function's are left out: an attribute is one value here.
  void translate(Opcode opcode, size_t argument) {
    switch (opcode) {
      case Opcode::Nop:
      case Opcode::Resume:
      case Opcode::PushNull:
      case Opcode::Precall:
      case Opcode::CopyFreeVars:
      case Opcode::ListToTuple:
      case Opcode::UnaryPositive: return;
      case Opcode::Intrinsic:
        // These are the two above, since 3.12.
        if (argument != 5 && argument != 6) refuse();
        return;
      case Opcode::ExtendedArg: extension_ = argument; return;
      case Opcode::LoadConst: return emit(Constant, argument);
      case Opcode::ReturnConst: emit(Constant, argument); [[fallthrough]];
      case Opcode::ReturnValue: return emit(Return);
      case Opcode::LoadFast: return emit(Load, argument);
      case Opcode::LoadDeref:
        return emit(Load, argument + (dialect_ >= k3_11 ? 0 : code_.locals.size() - code_.closure_size));
      case Opcode::StoreFast: return emit(Store, argument);
      case Opcode::LoadFastLoadFast:
      case Opcode::StoreFastLoadFast:
      case Opcode::StoreFastStoreFast:
        emit(opcode == Opcode::LoadFastLoadFast ? Load : Store, argument / 16);
        return emit(opcode == Opcode::StoreFastStoreFast ? Store : Load, argument % 16);
      case Opcode::LoadGlobal: return emit(Global, dialect_ >= k3_11 ? argument / 2 : argument);
      // 3.12 keeps a flag in the argument, and has nine caches where 3.11 has four.
      case Opcode::LoadAttr: return emit(Attribute, caches_ > 4 ? argument / 2 : argument);
      case Opcode::LoadMethod: return emit(Attribute, argument);
      case Opcode::UnaryNegative: return emit(Operator, 1, "Negative");
      case Opcode::UnaryInvert: return emit(Operator, 1, "LogicalNot");
      case Opcode::BinaryOp:
        // The operators in place follow the 13 others.
        return emit_operator(
            [&](const BinaryOperator& row) { return row.argument == static_cast<int>(argument % 13); });
      case Opcode::BinarySubscr: return emit(Operator, 2, "GetItem");
      case Opcode::BinarySlice: return emit(SubscriptSlice, 3);
      case Opcode::CompareOp: {
        // 3.12 keeps flags in the argument, and has one cache where 3.11 has two.
        const size_t which = argument >> (dialect_ == k3_13 ? 5 : caches_ == 1 ? 4 : 0);
        if (which >= std::size(kComparisons)) refuse();
        return emit(Operator, 2, kComparisons[which]);
      }
      case Opcode::BuildTuple:
      case Opcode::BuildList: return emit(List, argument);
      case Opcode::BuildSlice: return emit(Slice, argument == 3 ? 3 : 2);
      case Opcode::ListExtend: return emit(Extend);
      case Opcode::UnpackSequence: return emit(Unpack, argument);
      case Opcode::RotTwo: return emit(Swap, 2);
      case Opcode::Swap: return emit(Swap, argument);
      case Opcode::KwNames: emit(Constant, argument); return emit(Keywords);
      case Opcode::CallKw: emit(Keywords); [[fallthrough]];
      case Opcode::Call: return emit(dialect_ < k3_6 ? CallWithPairs : Call, argument);
    }
  }

  const Code& code_;
  Dialect dialect_;
  std::vector<Instruction> done_;
  size_t at_ = 0, extension_ = 0;
  /// Of the instruction at hand: its opcode, and how many empty caches follow it.
  uint8_t number_ = 0;
  int caches_ = 0;
};

}  // namespace

std::vector<Instruction> decode(const Code& code) { return Decoder(code).run(); }

}  // namespace gingham::frontend::keras
