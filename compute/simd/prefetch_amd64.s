#include "textflag.h"

// func Prefetch(base unsafe.Pointer, offsets []int)
TEXT ·Prefetch(SB), NOSPLIT, $0-32
	MOVQ base+0(FP), AX
	MOVQ offsets_base+8(FP), SI
	MOVQ offsets_len+16(FP), CX
	JMP  check

next:
	MOVQ       (SI), DX
	PREFETCHT0 (AX)(DX*1)
	ADDQ       $8, SI

check:
	DECQ CX
	JGE  next
	RET
