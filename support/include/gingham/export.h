#pragma once

/// Marks what the shared library exports.
#define GINGHAM_API [[gnu::visibility("default")]]
