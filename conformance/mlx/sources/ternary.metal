#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/ternary_ops.h"
#include "mlx/backend/metal/kernels/ternary.h"

instantiate_kernel("ternary_v_float", ternary_v, float, Select, false, false)
instantiate_kernel("ternary_v_bfloat", ternary_v, bfloat16_t, Select, false, false)
instantiate_kernel("ternary_v_complex", ternary_v, complex64_t, Select, false, false)
instantiate_kernel("ternary_g_nd2_long", ternary_g_nd2, int64_t, Select)
