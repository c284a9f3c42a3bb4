#ifdef __OPENCL_C_VERSION__
#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
#pragma OPENCL EXTENSION cl_khr_int64_extended_atomics : enable
#endif

// Every work-item adds the second value to the first, and raises the third to the second plus its id.
KERNEL add_and_raise(GLOBAL ulong *values) {
#ifdef __OPENCL_C_VERSION__
  atom_add(values, values[1]);
  atom_max(values + 2, values[1] + ID(0));
#else
  atomicAdd((unsigned long long *)values, (unsigned long long)values[1]);
  atomicMax((unsigned long long *)values + 2, (unsigned long long)(values[1] + ID(0)));
#endif
}
