#define NAME avx512_kernels
#define LANES 16
#define STRIP 8
#define TARGET __attribute__((target("avx512f,avx512dq,fma")))
#include "kernels.h"
