#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/binary_ops.h"
#include "mlx/backend/metal/kernels/binary.h"

instantiate_kernel("binary_vv_add_float", binary_vv, float, float, Add)
instantiate_kernel("binary_vv_logaddexp_float", binary_vv, float, float, LogAddExp)
instantiate_kernel("binary_vv_remainder_float", binary_vv, float, float, Remainder)
instantiate_kernel("binary_vv_remainder_int", binary_vv, int, int, Remainder)
instantiate_kernel("binary_vv_power_int", binary_vv, int, int, Power)
instantiate_kernel("binary_vv_power_half", binary_vv, half, half, Power)
instantiate_kernel("binary_vv_maximum_bfloat", binary_vv, bfloat16_t, bfloat16_t, Maximum)
instantiate_kernel("binary_vv_arctan2_float", binary_vv, float, float, ArcTan2)
instantiate_kernel("binary_vv_multiply_complex", binary_vv, complex64_t, complex64_t, Multiply)
instantiate_kernel("binary_vv_divide_complex", binary_vv, complex64_t, complex64_t, Divide)
instantiate_kernel("binary_vv_rightshift_long", binary_vv, int64_t, int64_t, RightShift)
instantiate_kernel("binary_vv_floordivide_short", binary_vv, short, short, FloorDivide)
instantiate_kernel("binary_sv_less_half", binary_sv, half, bool, Less)
instantiate_kernel("binary_vs2_nanequal_bfloat", binary_vs2, bfloat16_t, bool, NaNEqual)
instantiate_kernel("binary_g_nd2_subtract_float", binary_g_nd2, float, float, Subtract, int)
instantiate_kernel("binary_g_minimum_uint", binary_g, uint, uint, Minimum, 4)
