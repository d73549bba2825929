#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/unary_ops.h"
#include "mlx/backend/metal/kernels/unary.h"

instantiate_kernel("unary_v_exp_float", unary_v, float, float, Exp)
instantiate_kernel("unary_v_erf_float", unary_v, float, float, Erf)
instantiate_kernel("unary_v_erfinv_float", unary_v, float, float, ErfInv)
instantiate_kernel("unary_v_expm1_float", unary_v, float, float, Expm1)
instantiate_kernel("unary_v_log1p_float", unary_v, float, float, Log1p)
instantiate_kernel("unary_v_arcsinh_float", unary_v, float, float, ArcSinh)
instantiate_kernel("unary_v_sigmoid_half", unary_v, half, half, Sigmoid)
instantiate_kernel("unary_v_tanh_bfloat", unary_v, bfloat16_t, bfloat16_t, Tanh)
instantiate_kernel("unary_v_rsqrt_half", unary_v, half, half, Rsqrt)
instantiate_kernel("unary_v_round_bfloat", unary_v, bfloat16_t, bfloat16_t, Round)
instantiate_kernel("unary_v_abs_int", unary_v, int, int, Abs)
instantiate_kernel("unary_v_sign_char", unary_v, int8_t, int8_t, Sign)
instantiate_kernel("unary_v_bitwiseinvert_ulong", unary_v, ulong, ulong, BitwiseInvert)
instantiate_kernel("unary_v_exp_complex", unary_v, complex64_t, complex64_t, Exp)
instantiate_kernel("unary_v_sqrt_complex", unary_v, complex64_t, complex64_t, Sqrt)
instantiate_kernel("unary_v_arccos_complex", unary_v, complex64_t, complex64_t, ArcCos)
instantiate_kernel("unary_v_tofp8_float", unary_v, float, uint8_t, ToFP8)
instantiate_kernel("unary_v_fromfp8_half", unary_v, uint8_t, half, FromFP8)
instantiate_kernel("unary_v2_cos_half", unary_v2, half, half, Cos)
instantiate_kernel("unary_g_log_bfloat", unary_g, bfloat16_t, bfloat16_t, Log, 4)
