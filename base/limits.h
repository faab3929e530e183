// Limits on text that is read whole. docs/limits.md lists these and all others.
#ifndef SQ_BASE_LIMITS_H
#define SQ_BASE_LIMITS_H

#include "base/text.h"

squall_status *sq_check_text_size(size_t bytes);

// Looks over JSON before it is parsed, which is slow, and can take a hundred times its size.
squall_status *sq_check_json_size(sq_span text);

#endif
