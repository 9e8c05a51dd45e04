/* Stands before the stand-in as libamdhip64.so.7, with the call that ROCm 6 renamed. Debian has no
 * header for it. In ROCm 6.0 and 6.2 the struct has 1472 bytes, and gcnArchName at 1160. */
#include <hip/hip_runtime_api.h>
#include <string.h>

/* NOLINTNEXTLINE(readability-identifier-naming) */
hipError_t hipGetDevicePropertiesR0600(char* properties, int ordinal) {
  hipDeviceProp_t old;
  const hipError_t code = hipGetDeviceProperties(&old, ordinal);
  memset(properties, '?', 1472);
  memcpy(properties + 1160, old.gcnArchName, sizeof old.gcnArchName);
  return code;
}

hipError_t hipRuntimeGetVersion(int* version) {
  *version = 70051831;
  return hipSuccess;
}
