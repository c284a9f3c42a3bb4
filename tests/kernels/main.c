// The kernels that every device runs. tests/src/kernels/cpu.rs has them in Rust.

KERNEL add(GLOBAL uint *counter, uint amount) { ATOMIC_ADD(counter, amount); }

// Two of these give different answers in a different order.
KERNEL stir(GLOBAL uint *data, uint factor, uint addend) { data[ID(0)] = data[ID(0)] * factor + addend; }

KERNEL combine(GLOBAL uint *to, GLOBAL const uint *from) { to[ID(0)] = to[ID(0)] * 31 + from[ID(0)]; }

// Writes each work-item's id, as x + 100 y + 10000 z, to its place in the range.
#define WRITE_ID(x, y, z)                                                                        \
  out[(ID(0) - OFFSET(0)) + SIZE(0) * ((ID(1) - OFFSET(1)) + SIZE(1) * (ID(2) - OFFSET(2)))] =  \
      (ID(0) + x) + 100 * (ID(1) + y) + 10000 * (ID(2) + z)
KERNEL coordinates(GLOBAL uint *out) { WRITE_ID(0, 0, 0); }
#ifndef __OPENCL_C_VERSION__
struct Offset { uint at[3]; };
KERNEL coordinates_with_offset(uint *out, Offset offset) { WRITE_ID(offset.at[0], offset.at[1], offset.at[2]); }
#endif

typedef struct __attribute__((aligned(32))) { uint words[8]; } Wide;

// Reverses each work-group's values and adds 7, and 1000 more if `tile` is misaligned.
KERNEL reverse(GLOBAL uint *data, LOCAL_ARGUMENT(uint, pad), LOCAL_ARGUMENT(Wide, tile)) {
  if (LANE == 0)
    LOCAL(uint, pad)[0] = 7;
  LOCAL(Wide, tile)[LANE].words[0] = data[ID(0)];
  BARRIER();
  volatile ulong address = (ulong)LOCAL(Wide, tile);
  data[ID(0)] = LOCAL(Wide, tile)[LANES - 1 - LANE].words[0] + LOCAL(uint, pad)[0] + (address % 32 ? 1000 : 0);
}

typedef struct { ulong large; uint medium; unsigned short small[2]; } Sample;

KERNEL unpack(GLOBAL ulong *out, unsigned char first, Sample sample, ulong last, GLOBAL const uint *maybe) {
  out[0] = first;
  out[1] = sample.large;
  out[2] = sample.medium;
  out[3] = sample.small[1];
  out[4] = last;
  out[5] = maybe ? *maybe : 404;
}

// Takes a time that grows with `rounds`, and then sets `*out` to the same.
KERNEL busy(GLOBAL uint *out, uint rounds) {
  uint state = 1;
  for (uint round = 0; round < rounds; round++) {
    state ^= state << 13;
    state ^= state >> 17;
    state ^= state << 5;
  }
  // The state is never zero, but no compiler knows that.
  *out = rounds + (state == 0);
}

// Runs until the host sets `flags[0]`, and then copies it to `flags[1]`.
KERNEL hold(GLOBAL volatile uint *flags) {
  while (flags[0] == 0) {
  }
  flags[1] = flags[0];
}
