// What a public model handle holds.
#ifndef SQ_ENGINE_MODEL_H
#define SQ_ENGINE_MODEL_H

#include "models/checkpoint.h"

#include <squall/model.h>

struct squall_model {
  sq_checkpoint *checkpoint;
  sq_checkpoint *original; // the same, unless the weights were quantised while loading. It has the tokenizer
  sq_warner warner;
  const squall_plugins *plugins;
};

#endif
