#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm.h"
#include "mlx/backend/metal/kernels/steel/gemm/kernels/steel_gemm_segmented.h"

instantiate_kernel("segmented_mm_float", segmented_mm, float, 32, 32, 16, 2, 2, false, false)
