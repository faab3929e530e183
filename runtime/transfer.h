// The transfers of one part of a split graph. Its caller holds the device's turn, and gives it up while it waits.
#ifndef SQ_RUNTIME_TRANSFER_H
#define SQ_RUNTIME_TRANSFER_H

#include "runtime/residents.h"

squall_status *sq_prepare_transfers(sq_residents *residents);
squall_status *sq_transfer(sq_residents *residents, const sq_task *task, sq_memory *memory, int64_t rows);
// Ends a run. After a failure it goes through the transfers that are left, with no meaning, so that no other part
// waits.
void sq_end_transfers(sq_residents *residents, const int64_t *rows, bool failed);

#endif
