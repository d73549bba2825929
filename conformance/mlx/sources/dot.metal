#include "mlx/backend/metal/kernels/utils.h"
#include "mlx/backend/metal/kernels/dot.h"

instantiate_kernel("dot_product_half", dot_product, half, 8, 256, 8)
