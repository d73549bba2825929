#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/hadamard.h"

instantiate_kernel("hadamard_n_float", hadamard_n, float, 512, 16, 4)
instantiate_kernel("hadamard_n_half", hadamard_n, half, 64, 16, 4)
instantiate_kernel("hadamard_n_bfloat", hadamard_n, bfloat16_t, 1024, 16, 4)
