#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/fft.h"

instantiate_kernel("fft_complex", fft, 256, float2, float2)
instantiate_kernel("fft_real", fft, 256, float, float2)
instantiate_kernel("rader_fft_complex", rader_fft, 256, float2, float2)
instantiate_kernel("bluestein_fft_complex", bluestein_fft, 512, float2, float2)
instantiate_kernel("four_step_fft_complex", four_step_fft, 256, float2, float2, 0)
