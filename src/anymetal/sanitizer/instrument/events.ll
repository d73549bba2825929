; What an instrumented kernel calls. native/events.cpp defines the functions that are only declared here.
declare i32 @am_id(i32, i32) nounwind willreturn memory(none)
declare ptr @am_view() nounwind willreturn speculatable memory(none)
declare ptr @am_locals() nounwind willreturn memory(none)
declare ptr @am_local_taints()
declare ptr @am_identify(ptr) nounwind willreturn memory(none)
declare i64 @am_address(ptr) nounwind willreturn memory(none)
declare ptr @am_storable(ptr, ptr) nounwind willreturn memory(none)
declare i32 @am_texture_format(i32) nounwind willreturn memory(none)
declare { ptr, i64 } @am_load(ptr, i32, i64, i64)
declare { ptr, i64 } @am_load_to_update(ptr, i32, i64, i64)
declare { ptr, i64 } @am_poll(ptr, i32)
declare ptr @am_store(ptr, i32, i64, i64, ptr, i32)
declare ptr @am_store_to_threadgroup_2(ptr, i32, i32, ptr, i32)
declare ptr @am_store_to_threadgroup_4(ptr, i32, i32, ptr, i32)
declare ptr @am_atomic(ptr, i32, i32)
declare void @am_copy(ptr, ptr, i64, i32, i32)
declare void @am_fill(ptr, i32, i64, i32)
declare void @am_report_taint(i32, i32, i32) cold
declare void @am_report_overflow(ptr, i64, i32, i32) cold
declare void @am_report_number(i32, float, float, float) cold
declare void @am_keep_operands(i32, float, float) cold
declare void @am_taint_variable(i32, i32) cold
declare void @am_store_overflow(ptr, i64, i64, i32)
declare { i64, i64 } @am_load_overflow(ptr, i64)
declare void @am_converge(i32, ptr, i32, i32)
declare void @am_await_lanes(i32, i32)
declare void @am_multiply(i32, ptr, i32)
declare ptr @am_own_operands() nounwind willreturn memory(none)
declare ptr @am_own_products() nounwind willreturn memory(none)
declare i32 @am_active_lanes() nounwind willreturn memory(read)
declare void @am_barrier(i32, i32, i32)
declare void @am_latch(i32, i32)
declare void @am_finish()
declare void @am_join(i32, i32)
declare void @am_returning()
declare void @am_fence(i32, i32, i32)
declare ptr @am_simd_group() nounwind willreturn memory(none)
declare void @am_put(i32, i32, i32)
declare { i64, i64 } @am_get(i32, i32, i32)
declare void @am_save_operand(i32, i32, i32)
declare { i64, i64 } @am_saved_operand(i32, i32, i32)
declare void @am_watch_for_hang(i32) cold
declare void @am_unset(ptr, i64, i64, i64, i32)
declare i64 @am_undefined()
declare void @am_before_trap()

define internal void @am.check_taint(i32 %taint, i32 %site, i32 %sink) alwaysinline {
start:
  %bad = icmp ne i32 %taint, 0
  br i1 %bad, label %report, label %end
report:
  call void @am_report_taint(i32 %taint, i32 %site, i32 %sink)
  br label %end
end:
  ret void
}

define internal void @am.check_overflow(ptr %pointer, i64 %error, i32 %overflow_site, i32 %site) alwaysinline {
start:
  %bad = icmp ne i64 %error, 0
  br i1 %bad, label %report, label %end
report:
  call void @am_report_overflow(ptr %pointer, i64 %error, i32 %overflow_site, i32 %site)
  br label %end
end:
  ret void
}

; What is computed from an unset value is arbitrary, and no finding of its own.
define internal void @am.check_number(i32 %is_bad, i32 %taint, i32 %site, float %a, float %b, float %c) alwaysinline {
start:
  %unsafe = icmp ne i32 %is_bad, 0
  %clean = icmp ult i32 %taint, u0x14000000  ; FROM_MEMORY
  %bad = and i1 %unsafe, %clean
  br i1 %bad, label %report, label %end
report:
  call void @am_report_number(i32 %site, float %a, float %b, float %c)
  br label %end
end:
  ret void
}

define internal void @am.keep_operands(i32 %is_bad, i32 %site, float %a, float %b) alwaysinline {
start:
  %bad = icmp ne i32 %is_bad, 0
  br i1 %bad, label %keep, label %end
keep:
  call void @am_keep_operands(i32 %site, float %a, float %b)
  br label %end
end:
  ret void
}

define internal void @am.taint_variable(i32 %object, i32 %taint) alwaysinline {
start:
  %bad = icmp ne i32 %taint, 0
  br i1 %bad, label %spread, label %end
spread:
  call void @am_taint_variable(i32 %object, i32 %taint)
  br label %end
end:
  ret void
}

define internal i32 @am.becomes_non_finite(float %a, float %b, float %c, float %result) alwaysinline {
start:
  ; 504 is every finite class, and 519 the infinities and NaN.
  %a.finite = call i1 @llvm.is.fpclass.f32(float %a, i32 504)
  %b.finite = call i1 @llvm.is.fpclass.f32(float %b, i32 504)
  %c.finite = call i1 @llvm.is.fpclass.f32(float %c, i32 504)
  %lost = call i1 @llvm.is.fpclass.f32(float %result, i32 519)
  %ab.finite = and i1 %a.finite, %b.finite
  %all.finite = and i1 %ab.finite, %c.finite
  %bad = and i1 %all.finite, %lost
  %word = zext i1 %bad to i32
  ret i32 %word
}

define internal i64 @am.divide(i64 %value, i64 %divisor) alwaysinline {
start:
  %moved = add i64 %divisor, 1
  %traps = icmp ule i64 %moved, 1
  %safe = select i1 %traps, i64 1, i64 %divisor
  %quotient = sdiv i64 %value, %safe
  ret i64 %quotient
}

; Returns the part of a load's address's taint that passes on to the loaded value, and reports the rest.
define internal i32 @am.check_load(i32 %taint, i32 %site) alwaysinline {
start:
  %bad = icmp uge i32 %taint, u0x14000000  ; FROM_MEMORY
  br i1 %bad, label %report, label %end
report:
  call void @am_report_taint(i32 %taint, i32 %site, i32 2)
  br label %end
end:
  %rest = phi i32 [ 0, %report ], [ %taint, %start ]
  ret i32 %rest
}

define internal i32 @am.unless_local(i32 %taint) alwaysinline {
start:
  %kind = lshr i32 %taint, 26
  %is_local = icmp eq i32 %kind, 3
  %rest = select i1 %is_local, i32 0, i32 %taint
  ret i32 %rest
}

define internal i1 @am.is_finite(float %value) alwaysinline {
start:
  %size = call float @llvm.fabs.f32(float %value)
  %finite = fcmp olt float %size, 0x7FF0000000000000
  ret i1 %finite
}

; Drops the taint of an overflow in half if the value is finite again.
define internal i32 @am.unless_half(i32 %taint, float %value) alwaysinline {
start:
  %is_half = icmp ult i32 %taint, u0x8000000  ; FROM_OPERATION
  %finite = call i1 @am.is_finite(float %value)
  %drops = and i1 %is_half, %finite
  %rest = select i1 %drops, i32 0, i32 %taint
  ret i32 %rest
}

define internal i32 @am.if_overflows(i32 %taint, half %result, float %a, float %b, float %c) alwaysinline {
start:
  %bits = bitcast half %result to i16
  %size = and i16 %bits, u0x7fff
  %infinite = icmp eq i16 %size, u0x7c00
  %a.finite = call i1 @am.is_finite(float %a)
  %b.finite = call i1 @am.is_finite(float %b)
  %c.finite = call i1 @am.is_finite(float %c)
  %ab.finite = and i1 %a.finite, %b.finite
  %all.finite = and i1 %ab.finite, %c.finite
  %bad = and i1 %all.finite, %infinite
  %own = select i1 %bad, i32 %taint, i32 0
  ret i32 %own
}

; KernelView in worker.h: two counts of steps, the distance to the flags, the mode, and then the shortcuts.
define internal ptr @am.object(i32 %number) alwaysinline {
start:
  %view = call ptr @am_view()
  %at = getelementptr { [8 x i64], [0 x [8 x i64]] }, ptr %view, i64 0, i32 1, i32 %number
  %pointer = load ptr, ptr %at, align 8, !invariant.load !{}
  ret ptr %pointer
}

define internal ptr @am.flags_of(ptr %threadgroup) alwaysinline {
start:
  %view = call ptr @am_view()
  %at = getelementptr i64, ptr %view, i64 2
  %distance = load i64, ptr %at, align 8
  %flags = getelementptr i8, ptr %threadgroup, i64 %distance
  ret ptr %flags
}

; At how many aligned offsets a load fits in the shortcut's size with this number.
define internal i64 @am.valid_offsets(i32 %number, i32 %which, i64 %bytes, i64 %alignment) alwaysinline {
start:
  %view = call ptr @am_view()
  %at = getelementptr { [8 x i64], [0 x [8 x i64]] }, ptr %view, i64 0, i32 1, i32 %number, i32 %which
  %size = load i64, ptr %at, align 8, !invariant.load !{}
  %pointer = call ptr @am.object(i32 %number)
  %first = ptrtoint ptr %pointer to i64
  %past = urem i64 %first, %alignment
  %aligned = icmp eq i64 %past, 0
  %holds_one = icmp uge i64 %size, %bytes
  %usable = and i1 %aligned, %holds_one
  %room = sub i64 %size, %bytes
  %last = udiv i64 %room, %alignment
  %count = add i64 %last, 1
  %offsets = select i1 %usable, i64 %count, i64 0
  ret i64 %offsets
}

define internal void @am.loop_turn(i32 %site) alwaysinline {
start:
  %view = call ptr @am_view()
  %before = load i64, ptr %view, align 8
  %steps = add i64 %before, 1
  store i64 %steps, ptr %view, align 8
  %at = getelementptr i64, ptr %view, i64 1
  %unwatched = load i64, ptr %at, align 8
  %long = icmp ugt i64 %steps, %unwatched
  br i1 %long, label %watch, label %end
watch:
  call void @am_watch_for_hang(i32 %site)
  br label %end
end:
  ret void
}

define internal void @am.in_lockstep(ptr %stop, i32 %rank, i32 %site) alwaysinline {
start:
  %view = call ptr @am_view()
  %at = getelementptr i64, ptr %view, i64 3
  %mode = load i64, ptr %at, align 8
  %apart = icmp eq i64 %mode, 0
  br i1 %apart, label %count, label %wait, !prof !{!"branch_weights", i32 20, i32 1}
count:
  %before = load i64, ptr %view, align 8
  %steps = add i64 %before, 1
  store i64 %steps, ptr %view, align 8
  ret void
wait:
  call void %stop(i32 %rank, i32 %site)
  ret void
}

; SimdGroup in worker.h starts with the exchange's six rows in and two out, the active lanes, and `has_taints`.
define internal i1 @am.has_taints(ptr %simd) alwaysinline {
start:
  %at = getelementptr { [8 x [32 x i32]], i32, i8 }, ptr %simd, i64 0, i32 2
  %flag = load i8, ptr %at, align 4
  %has = icmp ne i8 %flag, 0
  ret i1 %has
}

define internal void @am.put(ptr %simd, i32 %own_lane, i32 %row, i32 %word, i32 %taint) alwaysinline {
start:
  %had = call i1 @am.has_taints(ptr %simd)
  %has = icmp ne i32 %taint, 0
  %any = or i1 %had, %has
  br i1 %any, label %full, label %quick, !prof !{!"branch_weights", i32 1, i32 1000}
quick:
  %at = getelementptr [32 x i32], ptr %simd, i32 %row, i32 %own_lane
  store i32 %word, ptr %at, align 4
  ret void
full:
  call void @am_put(i32 %row, i32 %word, i32 %taint)
  ret void
}

define internal { i64, i64 } @am.get(ptr %simd, i32 %row, i32 %lane, i32 %site) alwaysinline {
start:
  %tainted = call i1 @am.has_taints(ptr %simd)
  %active.at = getelementptr [8 x [32 x i32]], ptr %simd, i64 1
  %active = load i32, ptr %active.at, align 4
  %partial = icmp ne i32 %active, -1
  %unusual = or i1 %tainted, %partial
  br i1 %unusual, label %full, label %quick, !prof !{!"branch_weights", i32 1, i32 1000}
quick:
  %out = getelementptr [6 x [32 x i32]], ptr %simd, i64 1
  %at = getelementptr [32 x i32], ptr %out, i32 %row, i32 %lane
  %word = load i32, ptr %at, align 4
  %wide = zext i32 %word to i64
  %clean = insertvalue { i64, i64 } zeroinitializer, i64 %wide, 0
  ret { i64, i64 } %clean
full:
  %pair = call { i64, i64 } @am_get(i32 %row, i32 %lane, i32 %site)
  ret { i64, i64 } %pair
}
