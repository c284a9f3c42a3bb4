#ifdef __OPENCL_C_VERSION__
#pragma OPENCL EXTENSION cl_khr_fp64 : enable
#endif

KERNEL add_doubles(GLOBAL double *values) { values[0] += values[1]; }
