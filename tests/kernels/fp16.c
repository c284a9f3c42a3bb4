// Adds the second half to the first.
#ifdef __OPENCL_C_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp16 : enable
#endif

KERNEL add_halves(GLOBAL unsigned short *values) {
#ifdef __OPENCL_C_VERSION__
  values[0] = as_ushort((half)(as_half(values[0]) + as_half(values[1])));
#elif defined(__NVCC__)
  asm("add.f16 %0, %0, %1;" : "+h"(values[0]) : "h"(values[1]));
#else
  *(_Float16 *)values += *(_Float16 *)(values + 1);
#endif
}
