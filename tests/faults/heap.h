// The library's allocations pass through here, to be counted and to be made to fail.
#ifndef SQ_TESTS_FAULTS_HEAP_H
#define SQ_TESTS_FAULTS_HEAP_H

#include <pthread.h>

enum { MOST_LIVE = 1 << 14 };

extern struct watched_heap {
  pthread_mutex_t lock;
  long calls, failing; // the second is 0 while nothing is watched, and -1 to watch without a failure
  void *live[MOST_LIVE];
  size_t count;
} heap;

#endif
