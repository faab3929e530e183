// A priority queue of 64-bit keys that stays quick when it holds millions.
#ifndef SQ_MODELS_TOKENIZER_QUEUE_H
#define SQ_MODELS_TOKENIZER_QUEUE_H

#include "base/text.h"

// A zeroed one is empty. Each buffer is an array of keys.
typedef struct {
  uint64_t limit;
  sq_text heap;        // the keys up to the limit, as a binary heap
  sq_text buckets[64]; // the rest, in no order, by the highest bit in which they differ from the limit
  uint64_t filled;     // a bit for each bucket that has any
  bool failed;         // a key was lost for want of memory
} sq_queue;

// Readies an empty queue for about this many keys.
void sq_queue_start(sq_queue *queue, size_t expected);
void sq_queue_push(sq_queue *queue, uint64_t key);
// Takes out the least key. False if there is none.
bool sq_queue_pop(sq_queue *queue, uint64_t *key);
void sq_queue_free(sq_queue *queue);

#endif
