#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/gemm.h"
#include "mlx/backend/metal/kernels/quantized_utils.h"
#include "mlx/backend/metal/kernels/fp_quantized.h"

instantiate_kernel("fp_qmv_float_mxfp4", fp_qmv, float, 32, 4, false, false)
instantiate_kernel("fp_qmv_half_nvfp4", fp_qmv, half, 16, 4, false, false)
instantiate_kernel("fp_qmv_fast_bfloat_mxfp8", fp_qmv_fast, bfloat16_t, 32, 8, false, false)
instantiate_kernel("fp_qvm_float_mxfp4", fp_qvm, float, 32, 4, false, false)
instantiate_kernel("fp_qmm_t_float_mxfp8", fp_qmm_t, float, 32, 8, false, false, false)
instantiate_kernel("fp_qmm_t_bfloat_mxfp4", fp_qmm_t, bfloat16_t, 32, 4, false, false, false)
instantiate_kernel("fp_quantize_float_nvfp4", fp_quantize, float, 16, 4, false)
instantiate_kernel("fp_dequantize_float_mxfp4", fp_dequantize, float, 32, 4, false)
