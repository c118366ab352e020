#pragma once

#include <gingham/export.h>

#include <cstdio>
#include <filesystem>

// What a command-line program needs from the operating system beyond the standard library.

namespace gingham {

/// The path of the running program, or an empty path if the system does not tell.
GINGHAM_API std::filesystem::path executable_path();

/// Whether a stream, such as `stdin` or `stderr`, is connected to a terminal.
GINGHAM_API bool is_terminal(std::FILE* stream);

/// Makes the next Ctrl-C call `handler`, which runs as a signal handler. The one after that ends the process
/// as usual. A null handler restores the default at once.
GINGHAM_API void on_next_interrupt(void (*handler)(int signal));

}  // namespace gingham
