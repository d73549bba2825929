#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/binary_ops.h"
#include "mlx/backend/metal/kernels/binary_two.h"

instantiate_kernel("binary_vv_divmod_float", binary_vv, float, float, DivMod)
instantiate_kernel("binary_vv_divmod_int", binary_vv, int, int, DivMod)
