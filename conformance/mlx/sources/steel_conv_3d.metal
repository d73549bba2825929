#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/gemm/mma.h"
#include "mlx/backend/metal/kernels/steel/conv/conv.h"
#include "mlx/backend/metal/kernels/steel/conv/kernels/steel_conv_3d.h"

instantiate_kernel("implicit_gemm_conv_3d_half", implicit_gemm_conv_3d, half, 32, 32, 16, 2, 2)
