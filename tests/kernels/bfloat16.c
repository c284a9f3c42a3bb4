// SPIR-V only: rounds a float to a bfloat16 and back.
ushort __attribute__((overloadable)) __spirv_ConvertFToBF16INTEL(float value);
float __attribute__((overloadable)) __spirv_ConvertBF16ToFINTEL(ushort value);

KERNEL round_to_bfloat16(GLOBAL float *value) { *value = __spirv_ConvertBF16ToFINTEL(__spirv_ConvertFToBF16INTEL(*value)); }
