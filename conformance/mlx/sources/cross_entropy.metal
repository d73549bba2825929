#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/cross_entropy.h"

instantiate_kernel("cross_entropy_half", cross_entropy, half)
instantiate_kernel("cross_entropy_vjp_bfloat", cross_entropy_vjp, bfloat16_t)
