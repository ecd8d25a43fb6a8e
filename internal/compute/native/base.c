#define NAME base_kernels
#define LANES 4
#define STRIP 4
#define TARGET
#include "kernels.h"
