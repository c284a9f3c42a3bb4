// SPIR-V only: constant 5 is 10 unless it is set.
int __attribute__((overloadable)) __spirv_SpecConstant(int id, int otherwise);

KERNEL constant_value(GLOBAL uint *out) { *out = __spirv_SpecConstant(5, 10); }
