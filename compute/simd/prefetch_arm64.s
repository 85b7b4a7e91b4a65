#include "textflag.h"

// func Prefetch(base unsafe.Pointer, offsets []int, size int)
TEXT ·Prefetch(SB), NOSPLIT, $0-40
	MOVD base+0(FP), R0
	MOVD offsets_base+8(FP), R1
	MOVD offsets_len+16(FP), R2
	MOVD size+32(FP), R4
	SUB  $1, R4
	B    check

next:
	MOVD.P 8(R1), R3
	ADD    R0, R3
	PRFM   (R3), PLDL1KEEP
	ADD    R4, R3
	PRFM   (R3), PLDL1KEEP

check:
	SUBS $1, R2
	BGE  next
	RET
