// OpenCL C, CUDA and HIP. tests/kernels/build compiles it.
#ifdef __OPENCL_C_VERSION__
kernel void scale(global unsigned *data, unsigned factor, unsigned addend) {
  size_t at = get_global_id(0);
#else
extern "C" __global__ void scale(unsigned *data, unsigned factor, unsigned addend) {
  unsigned at = blockIdx.x * blockDim.x + threadIdx.x;
#endif
  data[at] = data[at] * factor + addend;
}
