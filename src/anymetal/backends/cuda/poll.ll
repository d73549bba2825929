; Called on each loop iteration of a launch that has a timeout.
; `words` holds the address of the last cancelled serial, the timeout in nanoseconds, and this launch's serial.
define internal void @am.poll(ptr %iterations, i64 %started, ptr %words) alwaysinline {
start:
  %count = load i32, ptr %iterations
  %next = add i32 %count, 1
  store i32 %next, ptr %iterations
  %phase = and i32 %next, 255
  %is_due = icmp eq i32 %phase, 0
  br i1 %is_due, label %check, label %go
check:
  %flag = load ptr addrspace(1), ptr %words, align 8
  %timeout.at = getelementptr i64, ptr %words, i32 1
  %timeout = load i64, ptr %timeout.at, align 8
  %serial.at = getelementptr i64, ptr %words, i32 2
  %serial = load i64, ptr %serial.at, align 8
  %cancelled = load volatile i64, ptr addrspace(1) %flag, align 8
  %is_cancelled = icmp uge i64 %cancelled, %serial
  br i1 %is_cancelled, label %leave, label %clock
clock:
  %now = call i64 @llvm.nvvm.read.ptx.sreg.globaltimer()
  %elapsed = sub i64 %now, %started
  %is_late = icmp ugt i64 %elapsed, %timeout
  br i1 %is_late, label %tell_the_others, label %go
tell_the_others:
  store volatile i64 %serial, ptr addrspace(1) %flag, align 8
  br label %leave
leave:
  call void @llvm.nvvm.exit()
  unreachable
go:
  ret void
}
