// The GGUF file that scripts/make_gguf_sample.py wrote with the `gguf` package.
#ifndef SQ_TESTS_SUPPORT_SAMPLE_H
#define SQ_TESTS_SUPPORT_SAMPLE_H

#define SAMPLE_GGUF SQ_SOURCE_DIR "/tests/data/sample.gguf"
#define BLOCKS_GGUF SQ_SOURCE_DIR "/tests/data/blocks.gguf"

#endif
