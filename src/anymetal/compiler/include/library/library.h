// The standard library, which any <metal_*> header brings in whole.
#pragma once
#include "geometric.h"
#include "integer.h"
#include "math.h"
#include "matrix.h"
#include "relational.h"
#include "simd.h"
#include "synchronize.h"
#include "traits.h"

// Empty, so that a file that names them loads; a kernel that uses their contents is refused.
namespace metal::raytracing {}
namespace mpp::tensor_ops {}
