#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/gated_delta_update.h"

instantiate_kernel("gated_delta_seq_bfloat", gated_delta_seq, bfloat16_t, 128, 128, 16, 32, 8)
instantiate_kernel("gated_delta_fused_chunk_float", gated_delta_fused_chunk, float, 128, 128, 16, 32, 8)
