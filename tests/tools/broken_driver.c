// A driver that crashes as it is loaded, or hangs if BROKEN_DRIVER_HANGS is set.
#include <stdlib.h>
#include <unistd.h>

__attribute__((constructor)) static void load(void) {
  if (getenv("BROKEN_DRIVER_HANGS")) sleep(60);
  abort();
}
