// Breaks OpenCL in the way that BROKEN_DRIVER says. As a driver it fails while loading; preloaded, at each launch.
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static int fault_is(const char* name) {
  const char* fault = getenv("BROKEN_DRIVER");
  return fault && strcmp(fault, name) == 0;
}

__attribute__((constructor)) static void load(void) {
  if (fault_is("crash-on-load")) abort();
}

// Unless it crashes or hangs, it reports success and computes nothing.
__attribute__((visibility("default"))) int clEnqueueNDRangeKernel(void) {
  if (fault_is("crash")) abort();
  if (fault_is("hang")) sleep(60);
  return 0;
}
