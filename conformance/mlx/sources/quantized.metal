#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm.h"
#include "mlx/backend/metal/kernels/quantized_utils.h"
#include "mlx/backend/metal/kernels/quantized.h"

instantiate_kernel("affine_qmv_float_4", affine_qmv, float, 64, 4, false, false)
instantiate_kernel("affine_qmv_half_3", affine_qmv, half, 64, 3, false, false)
instantiate_kernel("affine_qmv_bfloat_8", affine_qmv, bfloat16_t, 64, 8, false, false)
instantiate_kernel("affine_qmv_fast_half_4", affine_qmv_fast, half, 64, 4, false, false)
instantiate_kernel("affine_qmv_fast_float_6", affine_qmv_fast, float, 64, 6, false, false)
instantiate_kernel("affine_qmv_quad_float_4", affine_qmv_quad, float, 64, 4, 64, false)
instantiate_kernel("affine_qvm_float_4", affine_qvm, float, 64, 4, false, false)
instantiate_kernel("affine_qmm_t_float_4", affine_qmm_t, float, 64, 4, false, false, false)
instantiate_kernel("affine_qmm_t_half_8", affine_qmm_t, half, 64, 8, false, false, false)
instantiate_kernel("affine_qmm_t_bfloat_5", affine_qmm_t, bfloat16_t, 64, 5, false, false, false)
instantiate_kernel("affine_qmm_n_float_2", affine_qmm_n, float, 64, 2, false, false, false)
instantiate_kernel("affine_quantize_float_4", affine_quantize, float, 64, 4)
instantiate_kernel("affine_dequantize_float_5", affine_dequantize, float, 64, 5)
