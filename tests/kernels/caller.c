FUNCTION uint triple(uint value);

KERNEL call(GLOBAL uint *data) { data[ID(0)] = triple(data[ID(0)]); }
