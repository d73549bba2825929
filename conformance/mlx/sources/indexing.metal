#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/reduce_utils.h"
#include "mlx/backend/metal/kernels/indexing/indexing.h"
#include "mlx/backend/metal/kernels/indexing/gather_axis.h"
#include "mlx/backend/metal/kernels/indexing/gather_front.h"
#include "mlx/backend/metal/kernels/indexing/scatter_axis.h"
#include "mlx/backend/metal/kernels/indexing/masked_scatter.h"

instantiate_kernel("gather_axis_bfloat", gather_axis, bfloat16_t, int, int, false, true)
instantiate_kernel("gather_front_float", gather_front, float, uint, int64_t, 4)
instantiate_kernel("masked_assign_impl_half", masked_assign_impl, half, false)
instantiate_kernel("scatter_axis_sum_float", scatter_axis, float, int, int, Sum<float>, true, true)
instantiate_kernel("scatter_axis_sum_half", scatter_axis, half, int, int, Sum<half>, true, true)
instantiate_kernel("scatter_axis_max_bfloat", scatter_axis, bfloat16_t, int, int, Max<bfloat16_t>, true, true)
instantiate_kernel("scatter_axis_prod_int", scatter_axis, int, int, int, Prod<int>, true, true)
