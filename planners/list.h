// The built-in planners: one a line, sorted. Each NAME has the descriptor sq_NAME_planner in a file of this folder.
SQ_PLANNER(gemma)
SQ_PLANNER(gemma2)
SQ_PLANNER(gemma3)
SQ_PLANNER(gemma3n)
SQ_PLANNER(llama)
SQ_PLANNER(qwen2)
SQ_PLANNER(qwen3)
