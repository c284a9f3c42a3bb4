; SPIR-V only: one thread of an explicit SIMD kernel doubles 16 words.
target triple = "spir64-unknown-unknown"

define dllexport spir_kernel void @double_vector(ptr addrspace(1) "VCArgumentDesc"="svmptr_t" "VCArgumentIOKind"="0" "VCArgumentKind"="0" %words) "VCFunction" "VCSLMSize"="0" !intel_reqd_sub_group_size !0 {
  %old = load <16 x i32>, ptr addrspace(1) %words, align 64
  %new = add <16 x i32> %old, %old
  store <16 x i32> %new, ptr addrspace(1) %words, align 64
  ret void
}

!0 = !{i32 1}
