#pragma once

#include "codegen/compile.h"
#include "codegen/control_flow.h"
#include "codegen/task.h"

namespace gingham::codegen {

/// Turns lowered tasks into the steps of a program: it prints each kernel's source, adds its launch, and
/// compiles the bodies of loops and branches where they stand.
Program::Steps assemble(Tasks& tasks, const Context& context, const Options& options, ProgramBuilder& builder,
                        const BodyCompiler& compile_body);

}  // namespace gingham::codegen
