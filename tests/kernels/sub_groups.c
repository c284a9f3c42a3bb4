// Every work-item takes the value of the first in its sub-group.
KERNEL follow_leader(GLOBAL uint *data) {
#ifdef __OPENCL_C_VERSION__
  data[ID(0)] = sub_group_broadcast(data[ID(0)], 0);
#elif defined(__NVCC__)
  data[ID(0)] = __shfl_sync(0xffffffff, data[ID(0)], 0);
#else
  data[ID(0)] = __shfl(data[ID(0)], 0);
#endif
}
