// modules.json lists the steps that follow the model, each with a folder of its own.
#include "models/sentence_transformers.h"

#include "models/formats.h"
#include "models/json.h"
#include "models/metadata_builder.h"

#include <fnmatch.h>
#include <string.h>
#include <unistd.h>

enum { LONGEST_LIMIT = 1 << 24 };

typedef struct {
  sq_checkpoint *checkpoint;
  sq_arena *arena;
  sq_metadata_builder keys;
  const char *folder; // of the current module
  bool pooled, normalized, refused;
  int dense_count;
} reading;

static const char *text_of(const json_t *object, const char *key, const char *fallback) {
  const json_t *value = json_object_get(object, key);
  return json_is_string(value) && sq_is_printable(sq_json_span(value)) ? json_string_value(value) : fallback;
}

// "torch.nn.modules.activation.Tanh" gives "Tanh".
static const char *class_of(const char *name) { return strrchr(name, '.') ? strrchr(name, '.') + 1 : name; }

static void put_copy(reading *r, const char *key, sq_span text) {
  sq_put_span(&r->keys, key, (sq_span){sq_arena_copy(r->arena, text.data, text.size), text.size});
}

// The folder still opens, since the model has other uses.
static squall_status *refuse(reading *r, const char *what, const char *name) {
  if (!r->refused) sq_put_text(&r->keys, "embedding.unsupported", sq_arena_format(r->arena, "%s %.80s", what, name));
  r->refused = true;
  return NULL;
}

// Older files have a flag for each mode.
static const char *pooling_mode(json_t *config) {
  static const char prefix[] = "pooling_mode_";
  const json_t *mode = json_object_get(config, "pooling_mode");
  if (json_array_size(mode) > 1) return "of several modes";
  if (json_is_array(mode)) mode = json_array_get(mode, 0);
  if (json_is_string(mode)) return sq_is_printable(sq_json_span(mode)) ? json_string_value(mode) : "?";
  const char *key, *found = NULL;
  const json_t *value;
  json_object_foreach(config, key, value) {
    if (strncmp(key, prefix, strlen(prefix)) == 0 && json_is_true(value) && sq_is_printable(sq_span_of(key)))
      found = found ? "of several modes" : key + strlen(prefix);
  }
  return found ? found : "mean";
}

static squall_status *read_pooling(reading *r, json_t *config) {
  static const struct {
    const char *mode;
    int type;
  } known[] = {{"mean", SQ_GGUF_POOL_MEAN},
               {"mean_tokens", SQ_GGUF_POOL_MEAN},
               {"cls", SQ_GGUF_POOL_CLS},
               {"cls_token", SQ_GGUF_POOL_CLS},
               {"lasttoken", SQ_GGUF_POOL_LAST}};
  r->pooled = true;
  if (json_is_false(json_object_get(config, "include_prompt"))) sq_put_flag(&r->keys, "embedding.pools_prompt", false);
  const char *mode = pooling_mode(config);
  for (size_t i = 0; i < SQ_COUNT(known); i++) {
    if (strcmp(mode, known[i].mode) != 0) continue;
    sq_put_integer(&r->keys, "pooling_type", known[i].type);
    return NULL;
  }
  return refuse(r, "the pooling", mode);
}

static squall_status *read_dense(reading *r, json_t *config) {
  sq_checkpoint *checkpoint = r->checkpoint;
  const char *path = sq_arena_format(r->arena, "%s/model.safetensors", r->folder);
  if (!path) return sq_out_of_memory();
  if (!r->pooled || r->normalized) return refuse(r, "a Dense module", "before pooling or after Normalize");
  if (json_is_true(json_object_get(config, "use_residual"))) return refuse(r, "a Dense module", "with a residual");
  if (r->dense_count == SQ_MOST_DENSE) return refuse(r, "a Dense module", "after eight others");
  if (access(path, F_OK) != 0) return refuse(r, "a Dense module", "without model.safetensors");

  const int number = SQ_FIRST_DENSE + r->dense_count++;
  const size_t first = checkpoint->tensor_count;
  SQ_TRY(sq_safetensors_read(checkpoint, path));
  bool has_weight = false;
  for (sq_tensor *t = checkpoint->tensors + first; t < checkpoint->tensors + checkpoint->tensor_count; t++) {
    has_weight |= strcmp(t->name, "linear.weight") == 0;
    if (!(t->name = sq_arena_format(r->arena, "dense_%d.%s", number, class_of(t->name)))) return sq_out_of_memory();
  }
  if (!has_weight) return sq_fail(SQUALL_BAD_FILE, "%s lacks the tensor linear.weight", path);
  put_copy(r, sq_arena_format(r->arena, "dense_%d_activation", number),
           sq_span_of(class_of(text_of(config, "activation_function", "Tanh"))));
  return NULL;
}

static squall_status *read_logit_score(reading *r, json_t *config) {
  const json_t *yes = json_object_get(config, "true_token_id"), *no = json_object_get(config, "false_token_id");
  if (!json_is_integer(yes)) return sq_fail(SQUALL_BAD_FILE, "%s/config.json has no true_token_id", r->folder);
  sq_put_integer(&r->keys, "pooling_type", SQ_GGUF_POOL_RANK);
  sq_put_integer(&r->keys, "classifier.yes_token", json_integer_value(yes));
  if (json_is_integer(no)) sq_put_integer(&r->keys, "classifier.no_token", json_integer_value(no));
  return NULL;
}

typedef squall_status *file_reader(reading *r, json_t *json);

static squall_status *read_file(reading *r, const char *folder, const char *name, bool optional, file_reader *read) {
  json_t *json;
  SQ_TRY((optional ? sq_json_load_optional : sq_json_load)(folder, name, &json));
  squall_status *status = json ? read(r, json) : NULL;
  json_decref(json);
  return status;
}

static squall_status *read_module(reading *r, const json_t *module) {
  const char *type = class_of(text_of(module, "type", "")), *path = text_of(module, "path", "");
  if (!*type || strchr(path, '/') || strcmp(path, "..") == 0)
    return sq_fail(SQUALL_BAD_FILE, "%s/modules.json: a module needs a type, and a path directly inside the folder",
                   r->checkpoint->path);
  if (!(r->folder = sq_arena_format(r->arena, "%s/%s", r->checkpoint->path, path))) return sq_out_of_memory();
  file_reader *read = strcmp(type, "Pooling") == 0      ? read_pooling
                      : strcmp(type, "Dense") == 0      ? read_dense
                      : strcmp(type, "LogitScore") == 0 ? read_logit_score
                                                        : NULL;
  if (read) return read_file(r, r->folder, "config.json", false, read);
  if (strcmp(type, "Normalize") == 0)
    r->normalized = true;
  else if (strcmp(type, "Transformer") != 0 && strcmp(type, "Dropout") != 0)
    return refuse(r, "the module", type);
  return NULL;
}

// A tokenizer without a limit has one of 1e30.
static void put_limit(reading *r, const json_t *limit) {
  if (json_integer_value(limit) > 0 && json_integer_value(limit) <= LONGEST_LIMIT)
    sq_put_integer(&r->keys, "embedding.max_tokens", json_integer_value(limit));
}

static squall_status *read_tokenizer_limit(reading *r, json_t *config) {
  put_limit(r, json_object_get(config, "model_max_length"));
  return NULL;
}

static squall_status *read_transformer(reading *r, json_t *config) {
  put_limit(r, json_object_get(config, "max_seq_length"));
  if (json_is_true(json_object_get(config, "do_lower_case"))) sq_put_flag(&r->keys, "embedding.lowercase", true);
  return NULL;
}

static squall_status *read_prompts(reading *r, json_t *config) {
  enum { MOST_PROMPTS = 4096 };
  json_t *prompts = json_object_get(config, "prompts"), *prompt;
  const char *name, *usual = text_of(config, "default_prompt_name", NULL);
  if (json_object_size(prompts) > MOST_PROMPTS)
    return sq_fail(SQUALL_BAD_FILE, "%s has more than %d prompts", r->checkpoint->path, MOST_PROMPTS);
  json_object_foreach(prompts, name, prompt) {
    SQ_TRY(sq_annotate(sq_check_name(sq_span_of(name), "prompt's name"), "%s", r->checkpoint->path));
    if (json_is_string(prompt))
      put_copy(r, sq_arena_format(r->arena, "embedding.prompts.%s", name), sq_json_span(prompt));
  }
  if (usual) put_copy(r, "embedding.default_prompt", sq_span_of(usual));
  return NULL;
}

static bool classifies(const sq_checkpoint *checkpoint) {
  const sq_meta *classes = sq_metadata_find(&checkpoint->metadata, "architectures");
  return classes && classes->kind == SQ_META_STRING && classes->count &&
         fnmatch("*ForSequenceClassification", classes->strings[0].data, 0) == 0;
}

static squall_status *read_files(reading *r, const json_t *modules) {
  const char *folder = r->checkpoint->path;
  if (classifies(r->checkpoint))
    sq_put_integer(&r->keys, "pooling_type", SQ_GGUF_POOL_RANK);
  else if (!modules)
    return NULL;
  for (size_t i = 0; i < json_array_size(modules); i++) SQ_TRY(read_module(r, json_array_get(modules, i)));
  if (r->pooled) sq_put_flag(&r->keys, "embedding.normalize", r->normalized);
  SQ_TRY(read_file(r, folder, "tokenizer_config.json", true, read_tokenizer_limit));
  SQ_TRY(read_file(r, folder, "sentence_bert_config.json", true, read_transformer));
  return read_file(r, folder, "config_sentence_transformers.json", true, read_prompts);
}

squall_status *sq_read_sentence_transformers(sq_checkpoint *checkpoint) {
  reading r = {checkpoint, &checkpoint->arena, {&checkpoint->metadata, &checkpoint->arena}};
  json_t *modules;
  SQ_TRY(sq_json_load_optional_list(checkpoint->path, "modules.json", &modules));
  squall_status *status = read_files(&r, modules);
  json_decref(modules);
  if (status) squall_status_free(r.keys.status);
  SQ_TRY(status ? status : r.keys.status);
  return sq_metadata_index(&checkpoint->metadata, r.arena);
}
