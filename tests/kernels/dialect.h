// Lets one source be OpenCL C, CUDA and HIP. The last two follow the conventions of DPC++.
#ifdef __OPENCL_C_VERSION__
#define KERNEL kernel void
#define FUNCTION
#define GLOBAL global
#define VARIABLE global
#define ID(axis) get_global_id(axis)
#define OFFSET(axis) get_global_offset(axis)
#define SIZE(axis) get_global_size(axis)
#define LANE get_local_id(0)
#define LANES get_local_size(0)
#define LOCAL_ARGUMENT(type, name) local type *name
#define LOCAL(type, name) name
#define BARRIER() barrier(CLK_LOCAL_MEM_FENCE)
#define ATOMIC_ADD atomic_add
#else
typedef unsigned int uint;
typedef unsigned long ulong;
#define KERNEL extern "C" __global__ void
#define FUNCTION extern "C" __device__
#define GLOBAL
#define VARIABLE __device__
#define AXIS(vector, axis) ((ulong)(axis == 0 ? vector.x : axis == 1 ? vector.y : vector.z))
#define ID(axis) (AXIS(blockIdx, axis) * AXIS(blockDim, axis) + AXIS(threadIdx, axis))
#define OFFSET(axis) 0
#define SIZE(axis) (AXIS(gridDim, axis) * AXIS(blockDim, axis))
#define LANE threadIdx.x
#define LANES blockDim.x
extern __shared__ __attribute__((aligned(128))) char local_memory[];
#define LOCAL_ARGUMENT(type, name) uint name
#define LOCAL(type, name) ((type *)(local_memory + name))
#define BARRIER() __syncthreads()
#define ATOMIC_ADD atomicAdd
#endif
