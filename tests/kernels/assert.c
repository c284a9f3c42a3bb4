#ifdef __OPENCL_C_VERSION__
// What DPC++ calls on a device that has cl_intel_devicelib_assert.
void __devicelib_assert_fail(const char *condition, const char *file, int line, const char *function, ulong, ulong, ulong,
                             ulong, ulong, ulong);
VARIABLE const char condition[] = "small < 100", place[] = "assert.c";
#define assert(holds) if (!(holds)) __devicelib_assert_fail(condition, place, __LINE__, place, 0, 0, 0, 0, 0, 0)
#elif defined(__NVCC__)
#include <assert.h>
#elif !defined(assert)
#define assert(holds) if (!(holds)) __assert_fail(#holds, __FILE__, __LINE__, __func__)
#endif

KERNEL double_if_small(GLOBAL uint *value) {
  uint small = *value;
  assert(small < 100);
  *value = 2 * small;
}
