#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/sdpa_vector.h"

instantiate_kernel("sdpa_vector_float", sdpa_vector, float, 64)
instantiate_kernel("sdpa_vector_half", sdpa_vector, half, 128)
instantiate_kernel("sdpa_vector_bfloat", sdpa_vector, bfloat16_t, 96)
instantiate_kernel("sdpa_vector_2pass_1_half", sdpa_vector_2pass_1, half, 64)
instantiate_kernel("sdpa_vector_2pass_2_half", sdpa_vector_2pass_2, half, 64)
