#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/steel/attn/kernels/steel_attention_nax.h"

instantiate_kernel("attention_nax_half", attention_nax, half, 32, 32, 64, 64, 2, 1, bool)
