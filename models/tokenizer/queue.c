// A binary heap in front of a radix heap. A large binary heap misses the cache at every level, whereas buckets are
// read and written in order; but buckets alone could not take a key below the last one out.
#include "models/tokenizer/queue.h"

enum { HEAP_KEYS = 256 }; // how many are better off in the binary heap

void sq_queue_start(sq_queue *queue, size_t expected) { queue->limit = expected <= HEAP_KEYS ? UINT64_MAX : 0; }

static size_t count_of(const sq_text *keys) { return keys->size / sizeof(uint64_t); }

static bool append(sq_queue *queue, sq_text *keys, uint64_t key) {
  if (keys->capacity - keys->size > sizeof key) {
    ((uint64_t *)keys->data)[count_of(keys)] = key;
    keys->size += sizeof key;
    return true;
  }
  sq_text_append(keys, &key, sizeof key);
  queue->failed |= keys->failed;
  return !keys->failed;
}

void sq_queue_push(sq_queue *queue, uint64_t key) {
  if (key > queue->limit) {
    const int bit = 63 - __builtin_clzll(key ^ queue->limit);
    if (append(queue, &queue->buckets[bit], key)) queue->filled |= (uint64_t)1 << bit;
  } else if (append(queue, &queue->heap, key)) {
    uint64_t *heap = (uint64_t *)queue->heap.data;
    size_t at = count_of(&queue->heap) - 1;
    for (; at && heap[(at - 1) / 2] > key; at = (at - 1) / 2) heap[at] = heap[(at - 1) / 2];
    heap[at] = key;
  }
}

// Raises the limit into the lowest bucket, whose keys then all belong in lower ones or in the heap.
static void spill(sq_queue *queue) {
  sq_text bucket = queue->buckets[__builtin_ctzll(queue->filled)];
  queue->buckets[__builtin_ctzll(queue->filled)] = (sq_text){0};
  queue->filled &= queue->filled - 1;
  const uint64_t *keys = (const uint64_t *)bucket.data;
  const size_t count = count_of(&bucket);
  uint64_t least = UINT64_MAX, greatest = 0;
  for (size_t i = 0; i < count; i++) {
    least = keys[i] < least ? keys[i] : least;
    greatest = keys[i] > greatest ? keys[i] : greatest;
  }
  queue->limit = count <= HEAP_KEYS ? greatest : least;
  for (size_t i = 0; i < count; i++) sq_queue_push(queue, keys[i]);
  sq_text_free(&bucket);
}

bool sq_queue_pop(sq_queue *queue, uint64_t *key) {
  if (!queue->heap.size && queue->filled) spill(queue);
  if (!queue->heap.size) return false;
  uint64_t *heap = (uint64_t *)queue->heap.data;
  queue->heap.size -= sizeof *heap;
  const size_t count = count_of(&queue->heap);
  const uint64_t last = heap[count];
  *key = heap[0];
  size_t at = 0;
  for (size_t child; (child = 2 * at + 1) < count; at = child) {
    child += heap[child + 1] < heap[child]; // at worst that is `last` itself
    if (heap[child] >= last) break;
    heap[at] = heap[child];
  }
  heap[at] = last;
  return true;
}

void sq_queue_free(sq_queue *queue) {
  sq_text_free(&queue->heap);
  for (size_t i = 0; i < SQ_COUNT(queue->buckets); i++) sq_text_free(&queue->buckets[i]);
}
