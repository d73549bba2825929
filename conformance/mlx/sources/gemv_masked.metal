#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/gemv_masked.h"

instantiate_kernel("gemv_masked_float", gemv_masked, float, bool, bool, 2, 1, 4, 8, 4, 4, false)
instantiate_kernel("gemv_t_masked_half", gemv_t_masked, half, half, half, 1, 1, 8, 4, 4, 4, false)
