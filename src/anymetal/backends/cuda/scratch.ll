; The scratch memory of tensor operations is the last part of a launch's dynamic shared memory.
define internal i32 @__am_end_of_dynamic_memory() alwaysinline {
start:
  %first = ptrtoint ptr addrspace(3) @am_threadgroup to i32
  %size = call i32 asm "mov.u32 $0, %dynamic_smem_size;", "=r"()
  %end = add i32 %first, %size
  ret i32 %end
}
