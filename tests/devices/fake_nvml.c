// Stands in for NVML, with one card of 1000 bytes at 0000:03:00.0.
#include <stdint.h>
#include <string.h>

int nvmlInit_v2(void) { return 0; }
int nvmlShutdown(void) { return 0; }

int nvmlDeviceGetHandleByPciBusId_v2(const char* address, void** card) {
  *card = NULL;
  return strcmp(address, "0000:03:00.0");
}

int nvmlDeviceGetMemoryInfo(void* card, uint64_t total_free_used[3]) {
  total_free_used[0] = 1000;
  total_free_used[1] = 300;
  total_free_used[2] = 700;
  return card != NULL;
}
