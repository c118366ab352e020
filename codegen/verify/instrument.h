#pragma once

#include "codegen/program_builder.h"

namespace gingham::codegen {

/// Has a stage check itself as it runs. `add_launches` appends its launches to `steps`, and after them comes
/// a host call that compares samples of what they wrote with the reference evaluator. The result is kept in
/// the program's `checks`.
void add_checked(const Stage& stage, const VerifyOptions& options, const Context& context,
                 ProgramBuilder& builder, Program::Steps& steps, const std::function<void()>& add_launches);

}  // namespace gingham::codegen
