#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/copy.h"
#include "mlx/backend/metal/kernels/arange.h"

instantiate_kernel("copy_v_float_bfloat", copy_v, float, bfloat16_t)
instantiate_kernel("copy_v_half_bfloat", copy_v, half, bfloat16_t)
instantiate_kernel("copy_v_bfloat_int", copy_v, bfloat16_t, int)
instantiate_kernel("copy_v_long_float", copy_v, int64_t, float)
instantiate_kernel("copy_v_complex_float", copy_v, complex64_t, float)
instantiate_kernel("copy_v_float_complex", copy_v, float, complex64_t)
instantiate_kernel("copy_v_float_bool", copy_v, float, bool)
instantiate_kernel("copy_s_half_half", copy_s, half, half)
instantiate_kernel("copy_g_nd3_float_half", copy_g_nd3, float, half)
instantiate_kernel("copy_gg_uchar_int", copy_gg, uint8_t, int, 2)
instantiate_kernel("arange_bfloat", arange, bfloat16_t)
instantiate_kernel("arange_int", arange, int)
