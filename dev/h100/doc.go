// Package h100 checks heed's GPU path on a machine that has no GPU.
//
// Its tests run real jobs on plugin/h100.c, a stand-in for the card. That has JAX's CUDA plugin compile each program for an H100, and
// counts the memory that the job would have in use. So the tests show that the programs compile, and that heed's estimate of a job's
// memory is close. They say nothing of results, speed, autotuning or the allocator's waste.
//
// HEED_CUDA_PYTHON names a Python with the packages of .ci/cuda.txt. To print the figures for a model of any depth:
//
//	go test -tags integration -v ./dev/h100 -layers 28
//	go test -tags integration ./dev/h100 -run NONE -bench Host -layers 28
package h100
