#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/mma.h"
#include "mlx/backend/metal/kernels/steel/conv/conv.h"
#include "mlx/backend/metal/kernels/steel/conv/kernels/steel_conv.h"
#include "mlx/backend/metal/kernels/steel/conv/kernels/steel_conv_general.h"

instantiate_kernel("implicit_gemm_conv_2d_float", implicit_gemm_conv_2d, float, 32, 32, 16, 2, 2)
instantiate_kernel("implicit_gemm_conv_2d_small_filter_half", implicit_gemm_conv_2d, half, 32, 32, 16, 2, 2, 0, true)
instantiate_kernel("implicit_gemm_conv_2d_3_channels_bfloat", implicit_gemm_conv_2d, bfloat16_t, 32, 8, 16, 4, 1, 3)
instantiate_kernel("implicit_gemm_conv_2d_general_float", implicit_gemm_conv_2d_general, float, 32, 32, 16, 2, 2)
