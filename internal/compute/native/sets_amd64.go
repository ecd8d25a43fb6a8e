package native

// #include "native.h"
import "C"

import "golang.org/x/sys/cpu"

// supported lists the sets that this CPU can run, the fastest first.
func supported() (sets []instructionSet) {
	avx2 := cpu.X86.HasAVX2 && cpu.X86.HasFMA
	avx512 := avx2 && cpu.X86.HasAVX512F && cpu.X86.HasAVX512DQ
	if avx512 && cpu.X86.HasAVX512BF16 {
		sets = append(sets, instructionSet{"AVX-512 with bf16", &C.avx512_bf16_kernels})
	}
	if avx512 {
		sets = append(sets, instructionSet{"AVX-512", &C.avx512_kernels})
	}
	if avx2 {
		sets = append(sets, instructionSet{"AVX2", &C.avx2_kernels})
	}
	return append(sets, portable)
}
