#pragma once

#include "codegen/program_builder.h"

namespace gingham::codegen {

/// Gives the operands and the results of each loop, branch and host call a row-major layout.
void lay_out_control_flow(const Fused& fused, const Context& context);

/// Compiles a graph whose inputs and outputs have the given layouts.
using BodyCompiler = std::function<Program::Steps(const Graph&, const std::vector<Layout>& inputs,
                                                  const std::vector<Layout>& outputs)>;

/// Appends the steps of a loop, a branch or a host call.
void add_control_flow(const Control& control, Layouts& layouts, ProgramBuilder& builder,
                      const BodyCompiler& compile_body, Program::Steps& steps);

}  // namespace gingham::codegen
