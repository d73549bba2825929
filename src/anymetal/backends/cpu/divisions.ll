; 64-bit division for divisions.py. LLVM may call these with any operands, and must not look inside.
define internal i64 @am.udiv(i64 %a, i64 %divisor) noinline nounwind willreturn speculatable memory(none) {
start:
  %b = freeze i64 %divisor
  %safe = call i64 @llvm.umax.i64(i64 %b, i64 1)
  %quotient = udiv i64 %a, %safe
  ret i64 %quotient
}

define internal i64 @am.sdiv(i64 %dividend, i64 %divisor) noinline nounwind willreturn speculatable memory(none) {
start:
  %a = freeze i64 %dividend
  %b = freeze i64 %divisor
  %is_zero = icmp eq i64 %b, 0
  %is_least = icmp eq i64 %a, -9223372036854775808
  %is_minus_one = icmp eq i64 %b, -1
  %overflows = and i1 %is_least, %is_minus_one
  %traps = or i1 %is_zero, %overflows
  %safe = select i1 %traps, i64 1, i64 %b
  %quotient = sdiv i64 %a, %safe
  ret i64 %quotient
}
