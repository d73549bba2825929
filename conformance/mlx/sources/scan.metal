#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/scan.h"

instantiate_kernel("contiguous_scan_cumsum_float", contiguous_scan, float, float, CumSum<float>, 4, true, false)
instantiate_kernel(
    "contiguous_scan_cumsum_int_exclusive_reverse", contiguous_scan, int, int, CumSum<int>, 4, false, true)
instantiate_kernel("contiguous_scan_cummax_half", contiguous_scan, half, half, CumMax<half>, 4, true, false)
instantiate_kernel(
    "contiguous_scan_cumprod_bfloat", contiguous_scan, bfloat16_t, bfloat16_t, CumProd<bfloat16_t>, 4, true, false)
instantiate_kernel("contiguous_scan_cumsum_long", contiguous_scan, int64_t, int64_t, CumSum<int64_t>, 2, true, false)
instantiate_kernel(
    "contiguous_scan_cumsum_complex", contiguous_scan, complex64_t, complex64_t, CumSum<complex64_t>, 2, true, false)
instantiate_kernel(
    "contiguous_scan_cumlogaddexp_float", contiguous_scan, float, float, CumLogaddexp<float>, 4, true, false)
instantiate_kernel("strided_scan_cumsum_float", strided_scan, float, float, CumSum<float>, 4, true, false)
instantiate_kernel(
    "strided_scan_cummin_short_exclusive_reverse", strided_scan, short, short, CumMin<short>, 4, false, true)
