#define NAME avx512_bf16_kernels
#define LANES 16
#define STRIP 8
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#define BF16_INSTRUCTION "vdpbf16ps"
#include "kernels.h"
