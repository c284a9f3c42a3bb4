// The runtime's own kernels, in the dialect that CUDA and HIP share. They are launched in one
// dimension, with `stride` threads taking part.

typedef unsigned long long u64;

struct __attribute__((aligned(16))) Word {
  u64 low, high;
};

struct Tile {
  Word words[16];
};

static __device__ u64 thread_index() { return (u64)blockIdx.x * blockDim.x + threadIdx.x; }

// Writes `value` to every `stride`th of the aligned words that touch [start, end), from the
// `first` on, and to none of their bytes outside that range.
static __device__ void store(u64 start, u64 end, u64 first, u64 stride, Word value) {
#pragma unroll 1
  for (u64 at = (start & ~15ull) + first * 16; at < end; at += stride * 16) {
    if (at >= start && at + 16 <= end) {
      *(Word *)at = value;
      continue;
    }
#pragma unroll 1
    for (unsigned byte = 0; byte < 16; byte++)
      if (at + byte >= start && at + byte < end)
        *(unsigned char *)(at + byte) = (byte < 8 ? value.low : value.high) >> (byte % 8 * 8);
  }
}

// Repeats the first `period` words of `tile`, which is laid out from the word that holds `start`.
// `stride` is a multiple of `period`, so each thread stores one value.
extern "C" __global__ void ur_fill(u64 start, u64 end, u64 stride, u64 period, const Tile tile) {
  u64 index = thread_index();
  if (index < stride)
    store(start, end, index, stride, tile.words[(unsigned)index % (unsigned)period]);
}

// Repeats the `length` bytes that end at `start`. `stride` words are a multiple of `length` bytes.
extern "C" __global__ void ur_repeat(u64 start, u64 end, u64 stride, u64 length) {
  u64 index = thread_index();
  if (index >= stride)
    return;
  const unsigned char *pattern = (const unsigned char *)(start - length);
  u64 phase = (index * 16 + length * 16 - (start & 15)) % length;
  Word value = {0, 0};
#pragma unroll
  for (unsigned byte = 0; byte < 16; byte++) {
    (byte < 8 ? value.low : value.high) |= (u64)pattern[phase] << (byte % 8 * 8);
    phase = phase + 1 == length ? 0 : phase + 1;
  }
  store(start, end, index, stride, value);
}

// Copies 16 bytes with each thread.
extern "C" __global__ void ur_copy(u64 to, u64 from, u64 size) {
  u64 at = thread_index() * 16;
  if (((to | from) & 15) == 0 && at + 16 <= size) {
    *(Word *)(to + at) = *(const Word *)(from + at);
    return;
  }
#pragma unroll 1
  for (u64 end = at + 16; at < end && at < size; at++)
    *(unsigned char *)(to + at) = *(const unsigned char *)(from + at);
}
