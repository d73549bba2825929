; How a lane waits at a sync point that only some lanes may reach. See passes/ranks.py for the rule.
;
; Every lane that has not returned takes part, from whichever point it has stopped at: since Volta,
; lanes meet at a .sync instruction of the same kind and mask even at different addresses.

; Returns once this lane's rank is the lowest, with the mask of the lanes that share it.
; Ranks are doubled here, and a barrier's is odd: the lanes that skip a barrier must arrive at it too.
define internal i32 @am.wait_turn(i32 %rank) alwaysinline convergent {
start:
  br label %vote
vote:
  %lowest = call i32 @am.lowest_rank(i32 %rank)
  %my_turn = icmp eq i32 %lowest, %rank
  %lanes = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %my_turn)
  %is_barrier = trunc i32 %lowest to i1
  br i1 %is_barrier, label %arrive, label %decide
arrive:
  call void @llvm.nvvm.barrier.cta.sync.all(i32 0)
  br label %decide
decide:
  br i1 %my_turn, label %go, label %vote
go:
  ret i32 %lanes
}

define internal i32 @am.lowest_rank.ampere(i32 %rank) alwaysinline convergent {
start:
  %lowest = call i32 @llvm.nvvm.redux.sync.umin(i32 %rank, i32 -1)
  ret i32 %lowest
}

; Before Ampere there is no reduction instruction, so the minimum is found bit by bit.
define internal i32 @am.lowest_rank.volta(i32 %rank) alwaysinline convergent {
start:
  br label %next_bit
next_bit:
  %bit = phi i32 [ 1073741824, %start ], [ %lower_bit, %next_bit ]
  %known = phi i32 [ 0, %start ], [ %lowest, %next_bit ]
  %bound = or i32 %known, %bit
  %is_below = icmp ult i32 %rank, %bound
  %below = call i32 @llvm.nvvm.vote.ballot.sync(i32 -1, i1 %is_below)
  %any_below = icmp ne i32 %below, 0
  %lowest = select i1 %any_below, i32 %known, i32 %bound
  %lower_bit = lshr i32 %bit, 1
  %done = icmp eq i32 %lower_bit, 0
  br i1 %done, label %found, label %next_bit
found:
  ret i32 %lowest
}
