// Runs a batch of SIMD-group matrix products: see products.py. Terms are added in the order of simdgroup_matrix.h.
#pragma once
#include "taints.h"

struct ProductBatch {
  u8 operand_count, count;
  struct { u8 a, b, c; } products[MAX_PRODUCTS];  // as many as `count`
};

inline u32 first_element(u32 lane) { return 8 * matrix_row(lane) + matrix_column(lane); }

inline void multiply_add(const Matrix& a, const Matrix& b, const Matrix& c, Matrix& result) {
  typedef float Row __attribute__((ext_vector_type(8)));
  const Row *terms = reinterpret_cast<const Row*>(b.values), *addends = reinterpret_cast<const Row*>(c.values);
  Row sums[8];
#pragma unroll
  for (u32 row = 0; row < 8; row++) sums[row] = addends[row];
#pragma unroll
  for (u32 k = 0; k < 8; k++)
#pragma unroll
    for (u32 row = 0; row < 8; row++) sums[row] = __builtin_elementwise_fma(Row(a.values[8 * row + k]), terms[k], sums[row]);
  __builtin_memcpy(result.values, sums, sizeof sums);
}

inline void multiply_taints(const Matrix& a, const Matrix& b, const Matrix& c, Matrix& result) {
  u32 rows[8] = {}, columns[8] = {};
  for (u32 at = 0; at < 64; at++) rows[at / 8] = max(rows[at / 8], a.taints[at]), columns[at % 8] = max(columns[at % 8], b.taints[at]);
  for (u32 at = 0; at < 64; at++) result.taints[at] = max(max(rows[at / 8], columns[at % 8]), c.taints[at]);
}

inline void multiply(const Matrix* operands, const ProductBatch& batch) {
  Worker& w = worker();
  u32 any_taint = 0;
  for (const Matrix* operand = operands; operand < operands + batch.operand_count; operand++)
    for (u32 taint : operand->taints) any_taint |= taint;
  for (u32 at = 0; w.has_tainted_products && at < MAX_PRODUCTS; at++) clear(w.products[at].taints, sizeof(Matrix::taints));
  w.has_tainted_products = any_taint;
  for (u32 at = 0; at < batch.count; at++) {
    auto [a, b, c] = batch.products[at];
    const Matrix& addend = c < MAX_OPERANDS ? operands[c] : w.products[c - MAX_OPERANDS];
    multiply_add(operands[a], operands[b], addend, w.products[at]);
    if (any_taint) multiply_taints(operands[a], operands[b], addend, w.products[at]);
  }
}

// An inactive lane's elements count as zeros. It may have left operands there for a batch of its own.
__attribute__((noinline)) inline void multiply_with_some_lanes(const SimdGroup& simd, const ProductBatch& batch) {
  Matrix operands[MAX_OPERANDS];
  __builtin_memcpy(operands, simd.operands, batch.operand_count * sizeof(Matrix));
  for (u32 lane = 0; lane < LANES; lane++)
    for (Matrix* operand = operands; !(simd.active >> lane & 1) && operand < operands + batch.operand_count; operand++)
      clear(operand->values + first_element(lane), 8), clear(operand->taints + first_element(lane), 8);
  multiply(operands, batch);
}

inline void run_batch(const SimdGroup& simd, const ProductBatch& batch) {
  if (simd.active == ~0u) multiply(simd.operands, batch);
  else multiply_with_some_lanes(simd, batch);
}
