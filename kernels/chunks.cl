// Preparing a matmul's input. A kernel that keeps prepared chunks in local memory defines prepared_space first.
#pragma once
#include "kernels/normalize.cl"

#ifndef prepared_space
#define prepared_space global
#endif

#if GPU_SHAPE
#include "kernels/chunks_gpu.cl"
#else
#include "kernels/chunks_cpu.cl"
#endif
