#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/attn/kernels/steel_attention.h"

instantiate_kernel("attention_float", attention, float, 32, 32, 64, 64, 4, 1, float)
instantiate_kernel("attention_half", attention, half, 32, 32, 64, 64, 4, 1, bool)
instantiate_kernel("attention_bfloat", attention, bfloat16_t, 32, 16, 128, 128, 4, 1, bfloat16_t)
