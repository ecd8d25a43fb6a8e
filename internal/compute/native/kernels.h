// Compiles the kernels under the name NAME, for the instruction set of the file that includes this.

#include "vector.h"

#include "attention.h"
#include "few.h"
#include "product.h"

const kernels NAME = {LANES, plan, multiply, attend, weigh, attend_backward, settle};
