#include "textflag.h"

// func Prefetch(base unsafe.Pointer, offsets []int, size int)
TEXT ·Prefetch(SB), NOSPLIT, $0-40
	MOVQ base+0(FP), AX
	MOVQ offsets_base+8(FP), SI
	MOVQ offsets_len+16(FP), CX
	MOVQ size+32(FP), BX
	LEAQ -1(AX)(BX*1), BX
	JMP  check

next:
	MOVQ       (SI), DX
	PREFETCHT0 (AX)(DX*1)
	PREFETCHT0 (BX)(DX*1)
	ADDQ       $8, SI

check:
	DECQ CX
	JGE  next
	RET
