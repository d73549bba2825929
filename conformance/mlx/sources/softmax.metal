#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/softmax.h"
#include "mlx/backend/metal/kernels/logsumexp.h"

instantiate_kernel("softmax_single_row_float", softmax_single_row, float, float)
instantiate_kernel("softmax_single_row_half", softmax_single_row, half, float)
instantiate_kernel("softmax_looped_float", softmax_looped, float, float)
instantiate_kernel("softmax_looped_bfloat", softmax_looped, bfloat16_t, float)
instantiate_kernel("logsumexp_float", logsumexp, float, float)
instantiate_kernel("logsumexp_half", logsumexp, half, float)
instantiate_kernel("logsumexp_looped_float", logsumexp_looped, float, float)
instantiate_kernel("logsumexp_looped_bfloat", logsumexp_looped, bfloat16_t, float)
instantiate_kernel("softmax_single_row_narrow_bfloat", softmax_single_row, bfloat16_t, bfloat16_t)
