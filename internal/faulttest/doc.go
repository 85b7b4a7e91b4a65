// Package faulttest runs a program's real commands, as child processes, through every fault that a batch job meets:
// kills, full disks, closed pipes, read-only folders, inputs that shrink, damaged and forged files, and outputs that
// collide. Each run must end in the right result or in one clear line, harm no earlier file, and leave nothing
// that the next run does not clear. It needs Linux.
//
// By default each fault strikes at a few seeded places. With the flag -thorough it strikes at many more.
package faulttest
