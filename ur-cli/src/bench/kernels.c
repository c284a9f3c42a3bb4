// OpenCL C, CUDA and HIP. tests/kernels/build compiles it.
#ifdef __OPENCL_C_VERSION__
#define KERNEL(name) kernel void name(global unsigned *counter, unsigned amount)
#define IS_FIRST (get_global_id(0) == 0)
#define ADD atomic_add
#else
#define KERNEL(name) extern "C" __global__ void name(unsigned *counter, unsigned amount)
#define IS_FIRST (blockIdx.x == 0 && threadIdx.x == 0)
#define ADD atomicAdd
#endif

// Twenty different kernels: `add_N` adds `amount + N`.
#define ADDER(n) KERNEL(add_##n) { if (IS_FIRST) ADD(counter, amount + n); }
ADDER(0) ADDER(1) ADDER(2) ADDER(3) ADDER(4) ADDER(5) ADDER(6) ADDER(7) ADDER(8) ADDER(9)
ADDER(10) ADDER(11) ADDER(12) ADDER(13) ADDER(14) ADDER(15) ADDER(16) ADDER(17) ADDER(18) ADDER(19)

// Adds `amount` after that many rounds of work. The state is never zero, but no compiler knows that.
KERNEL(add_slowly) {
  unsigned state = 1;
  for (unsigned round = 0; round < amount; round++) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
  }
  ADD(counter, amount + (state == 0));
}
