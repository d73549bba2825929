#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm_nax.h"
#include "mlx/backend/metal/kernels/steel/gemm/kernels/steel_gemm_fused_nax.h"

instantiate_kernel("gemm_nax_half_nn", gemm, half, 64, 64, 64, 2, 2, false, false)
instantiate_kernel("gemm_nax_bfloat_tt", gemm, bfloat16_t, 64, 64, 64, 2, 2, true, true)
