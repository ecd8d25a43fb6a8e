#define NAME avx2_kernels
#define LANES 8
#define STRIP 4
#define TARGET __attribute__((target("avx2,fma")))
#include "kernels.h"
