#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/atomic.h"
#include "mlx/backend/metal/kernels/reduction/ops.h"
#include "mlx/backend/metal/kernels/reduce.h"

instantiate_kernel("all_reduce_sum_float", all_reduce, float, float, Sum<float>)
instantiate_kernel("all_reduce_max_half", all_reduce, half, half, Max<half>)
instantiate_kernel("all_reduce_min_bfloat", all_reduce, bfloat16_t, bfloat16_t, Min<bfloat16_t>)
instantiate_kernel("all_reduce_sum_long", all_reduce, int64_t, int64_t, Sum<int64_t>)
instantiate_kernel("all_reduce_sum_complex", all_reduce, complex64_t, complex64_t, Sum<complex64_t>)
instantiate_kernel("all_reduce_and_bool", all_reduce, bool, bool, And<bool>)
instantiate_kernel("all_reduce_prod_float", all_reduce, float, float, Prod<float>)
instantiate_kernel("row_reduce_simple_sum_float", row_reduce_simple, float, float, Sum<float>)
instantiate_kernel("row_reduce_simple_max_int", row_reduce_simple, int, int, Max<int>)
instantiate_kernel("row_reduce_simple_or_uchar", row_reduce_simple, uint8_t, bool, Or<bool>)
instantiate_kernel("row_reduce_small_sum_half", row_reduce_small, half, half, Sum<half>, int, 1)
instantiate_kernel("row_reduce_looped_max_float", row_reduce_looped, float, float, Max<float>, int64_t, 2)
instantiate_kernel("col_reduce_small_min_float", col_reduce_small, float, float, Min<float>, int, 1)
instantiate_kernel("col_reduce_longcolumn_sum_char", col_reduce_longcolumn, int8_t, int, Sum<int>, int, 2)
instantiate_kernel("col_reduce_looped_sum_float", col_reduce_looped, float, float, Sum<float>, int, 1, 32, 32)
instantiate_kernel(
    "col_reduce_2pass_max_bfloat", col_reduce_2pass, bfloat16_t, bfloat16_t, Max<bfloat16_t>, int64_t, 5, 32, 32)
instantiate_kernel("init_reduce_min_float", init_reduce, float, Min<float>)
instantiate_kernel("col_reduce_looped_sum_int", col_reduce_looped, int, int, Sum<int>, int, 2, 32, 32)
