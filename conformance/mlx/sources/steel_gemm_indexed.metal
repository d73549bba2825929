#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm.h"
#include "mlx/backend/metal/kernels/steel/gemm/kernels/steel_gemm_gather.h"

instantiate_kernel("gather_mm_half", gather_mm, half, 32, 32, 16, 2, 2, false, false)
instantiate_kernel("gather_mm_rhs_bfloat", gather_mm_rhs, bfloat16_t, 16, 64, 16, 1, 2, false, true)
