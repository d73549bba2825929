#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm.h"
#include "mlx/backend/metal/kernels/steel/gemm/kernels/steel_gemm_fused.h"

instantiate_kernel("gemm_float_nn", gemm, float, 32, 32, 16, 2, 2, false, false)
instantiate_kernel("gemm_float_tn", gemm, float, 64, 32, 32, 2, 2, true, false)
instantiate_kernel("gemm_half_nn", gemm, half, 64, 64, 16, 2, 2, false, false)
instantiate_kernel("gemm_half_nt", gemm, half, 32, 32, 16, 2, 2, false, true)
instantiate_kernel("gemm_bfloat_tt", gemm, bfloat16_t, 32, 64, 16, 1, 2, true, true)
instantiate_kernel("gemm_complex_nn", gemm, complex64_t, 32, 32, 16, 2, 2, false, false)
