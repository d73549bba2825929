#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/gemv.h"

instantiate_kernel("gemv_float", gemv, float, 4, 1, 1, 32, 4, 4, false, false)
instantiate_kernel("gemv_half", gemv, half, 4, 1, 1, 32, 4, 4, false, false)
instantiate_kernel("gemv_complex", gemv, complex64_t, 4, 1, 1, 32, 4, 4, false, false)
instantiate_kernel("gemv_axpby_bfloat", gemv, bfloat16_t, 1, 8, 1, 32, 4, 4, true, true)
instantiate_kernel("gemv_t_float", gemv_t, float, 1, 2, 8, 4, 4, 4, false, false)
instantiate_kernel("gemv_t_bfloat", gemv_t, bfloat16_t, 1, 2, 8, 4, 4, 4, false, false)
