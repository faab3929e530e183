// Loads a tokenizer from a Hugging Face folder: tokenizer.json, as the files beside it amend it.
#include "base/foreign.h"
#include "base/limits.h"
#include "base/utf8.h"
#include "models/tokenizer/json_parts.h"
#include "models/tokenizer/json_walk.h"

static const char *const role_keys[SQ_TOKEN_ROLE_COUNT] = {[SQ_TOKEN_BOS] = "bos_token",
                                                           [SQ_TOKEN_EOS] = "eos_token",
                                                           [SQ_TOKEN_UNK] = "unk_token",
                                                           [SQ_TOKEN_PAD] = "pad_token"};

typedef struct {
  sq_tokenizer *tokenizer;
  const sq_checkpoint *checkpoint;
  sq_mapping mapping; // of tokenizer.json
  json_t *file;       // that, without its vocabulary and merges
  sq_json_model model;
  json_t *config, *special_map, *generation; // each NULL if its file is absent
  json_t *added;                             // each added token's description, by its spelling
  squall_token roles[SQ_TOKEN_ROLE_COUNT];
} loading;

static const char *path_of(const loading *l, const char *name) {
  return sq_arena_format(&l->tokenizer->arena, "%s/%s", l->checkpoint->path, name);
}

// Appends the text up to a member, and null in its place.
static void leave_out(sq_span member, sq_span *rest, sq_text *outline) {
  if (!member.data) return;
  const size_t before = (size_t)(member.data - rest->data);
  sq_text_append(outline, rest->data, before);
  sq_text_append(outline, "null", 4);
  *rest = sq_slice(*rest, before + member.size, rest->size);
}

static squall_status *parse_outline(loading *l) {
  sq_span rest = {(const char *)l->mapping.data, l->mapping.size};
  SQ_TRY(sq_check_text_size(rest.size));
  SQ_TRY(sq_utf8_check_file(rest));
  rest = sq_without_mark(rest);
  const sq_span model = sq_json_member(rest, "model");
  const sq_span vocabulary = sq_json_member(model, "vocab"), merges = sq_json_member(model, "merges");
  const bool merges_first = merges.data && vocabulary.data && merges.data < vocabulary.data;

  sq_text outline = {0};
  leave_out(merges_first ? merges : vocabulary, &rest, &outline);
  leave_out(merges_first ? vocabulary : merges, &rest, &outline);
  sq_text_append(&outline, rest.data, rest.size);
  squall_status *status = sq_text_status(&outline);
  if (!status) status = sq_json_parse((sq_span){outline.data, outline.size}, 0, &l->file);
  sq_text_free(&outline);
  l->model = (sq_json_model){json_object_get(l->file, "model"), vocabulary, merges};
  return status;
}

// A token is named by its spelling, or by a description with that as its "content".
static sq_span spelling_of(const json_t *token) {
  return sq_json_span(json_is_object(token) ? json_object_get(token, "content") : token);
}

static json_t *description_of(const loading *l, sq_span spelling) {
  return json_object_getn(l->added, spelling.data, spelling.size);
}

static squall_status *describe(loading *l, json_t *description) {
  const sq_span spelling = spelling_of(description);
  if (!json_is_object(description) || !spelling.data) return sq_fail(SQUALL_BAD_FILE, "an added token has no content");
  return spelling.size && json_object_setn(l->added, spelling.data, spelling.size, description) ? sq_out_of_memory()
                                                                                                : NULL;
}

// tokenizer_config.json describes added tokens again, by id. Its rules win, and it may know more tokens.
static squall_status *describe_from_config(loading *l) {
  const char *key;
  json_t *description;
  json_object_foreach(json_object_get(l->config, "added_tokens_decoder"), key, description) {
    int64_t id;
    const sq_span spelling = spelling_of(description);
    if (!sq_json_whole_number(sq_span_of(key), &id) || !json_is_object(description) || !spelling.data)
      return sq_fail(SQUALL_BAD_FILE, "entry \"%.80s\" of tokenizer_config.json's added_tokens_decoder is not a token",
                     key);
    const json_t *known = json_object_get(description_of(l, spelling), "id");
    if (json_object_set_new(description, "id", json_integer(known ? json_integer_value(known) : id)))
      return sq_out_of_memory();
    SQ_TRY(describe(l, description));
  }
  return NULL;
}

static squall_status *make_special(loading *l, const json_t *token) {
  const sq_span spelling = spelling_of(token);
  if (!spelling.size) return NULL;
  json_t *known = description_of(l, spelling);
  if (known) return json_object_set_new(known, "special", json_true()) ? sq_out_of_memory() : NULL;
  if (sq_vocabulary_find(&l->tokenizer->vocabulary, spelling) == SQ_NO_TOKEN) return NULL;
  json_t *made = json_pack("{s:s%,s:b}", "content", spelling.data, spelling.size, "special", true);
  squall_status *status = made ? describe(l, made) : sq_out_of_memory();
  json_decref(made);
  return status;
}

// As in transformers, special_tokens_map.json counts most where tokenizer_config.json is of the old kind.
static const json_t *setting(const loading *l, const char *key) {
  const json_t *config = json_object_get(l->config, key), *mapped = json_object_get(l->special_map, key);
  return config && (!mapped || json_object_get(l->config, "added_tokens_decoder")) ? config : mapped;
}

static squall_status *describe_all(loading *l) {
  static const char *const other_keys[] = {"sep_token", "cls_token", "mask_token", "additional_special_tokens",
                                           "extra_special_tokens"};
  const json_t *listed = json_object_get(l->file, "added_tokens");
  if (listed && !json_is_array(listed)) return sq_fail(SQUALL_BAD_FILE, "added_tokens is not a list");
  for (size_t i = 0; i < json_array_size(listed); i++) SQ_TRY(describe(l, json_array_get(listed, i)));
  SQ_TRY(describe_from_config(l));
  for (size_t i = 0; i < SQ_COUNT(role_keys); i++) SQ_TRY(make_special(l, setting(l, role_keys[i])));
  for (size_t i = 0; i < SQ_COUNT(other_keys); i++) {
    const json_t *value = setting(l, other_keys[i]);
    SQ_TRY(make_special(l, value));
    for (size_t j = 0; j < json_array_size(value); j++) SQ_TRY(make_special(l, json_array_get(value, j)));
  }
  return NULL;
}

static squall_status *add_token(sq_tokenizer *tokenizer, const json_t *description) {
  sq_part part = {tokenizer, description};
  sq_added_token token = {.spelling = sq_part_text(&part, "content", NULL),
                          .control = sq_part_flag(&part, "special", false),
                          .lstrip = sq_part_flag(&part, "lstrip", false),
                          .rstrip = sq_part_flag(&part, "rstrip", false),
                          .single_word = sq_part_flag(&part, "single_word", false)};
  token.normalized = sq_part_flag(&part, "normalized", !token.control);
  const int64_t new_id = sq_part_number(&part, "id", SQ_NO_TOKEN);
  SQ_TRY(sq_annotate(part.status, "added token \"%.*s\"", SQ_EXCERPT(token.spelling)));

  token.id = sq_vocabulary_find(&tokenizer->vocabulary, token.spelling);
  if (token.id == SQ_NO_TOKEN) {
    SQ_TRY(sq_vocabulary_set(&tokenizer->vocabulary, new_id, token.spelling, SQ_TOKEN_ADDED));
    token.id = (squall_token)new_id;
  }
  if (token.control) tokenizer->vocabulary.entries[token.id].kind = SQ_TOKEN_CONTROL;
  return sq_added_append(&tokenizer->added, &tokenizer->arena, token);
}

static squall_status *read_tokenizer_json(loading *l) {
  SQ_TRY(parse_outline(l));
  SQ_TRY(sq_read_json_vocabulary(l->tokenizer, &l->model));
  SQ_TRY(describe_all(l));
  for (void *at = json_object_iter(l->added); at; at = json_object_iter_next(l->added, at))
    SQ_TRY(add_token(l->tokenizer, json_object_iter_value(at)));
  SQ_TRY(sq_read_json_stages(l->tokenizer, l->file));
  return sq_read_json_word_model(l->tokenizer, &l->model);
}

// A role that the tokenizer's files do not mention goes to the token that config.json gives it.
static squall_status *read_roles(loading *l) {
  static const char *const id_keys[SQ_TOKEN_ROLE_COUNT] = {"bos_token_id", "eos_token_id", "unk_token_id",
                                                           "pad_token_id"};
  sq_tokenizer *tokenizer = l->tokenizer;
  for (size_t role = 0; role < SQ_TOKEN_ROLE_COUNT; role++) {
    const json_t *named = setting(l, role_keys[role]);
    const sq_meta *ids = sq_metadata_find(&l->checkpoint->metadata, id_keys[role]);
    sq_span spelling = spelling_of(named);
    if (named && !json_is_null(named) && !spelling.data)
      return sq_fail(SQUALL_BAD_FILE, "%s: %s does not name a token", l->checkpoint->path, role_keys[role]);
    if (!named && ids && ids->kind == SQ_META_INTEGER && ids->count)
      spelling = sq_vocabulary_spelling(&tokenizer->vocabulary, ids->integers[0]);
    l->roles[role] = SQ_NO_TOKEN;
    if (!spelling.data) continue;
    SQ_TRY(sq_tokenizer_keep(tokenizer, &spelling));
    tokenizer->spellings[role] = spelling;
    l->roles[role] = sq_vocabulary_find(&tokenizer->vocabulary, spelling);
    for (size_t i = 0; i < tokenizer->added.count; i++)
      if (sq_spelled_alike(tokenizer->added.tokens[i].spelling, spelling))
        l->roles[role] = tokenizer->added.tokens[i].id;
  }
  return NULL;
}

// add_bos_token and add_eos_token overrule the post-processor, where they disagree with it.
static squall_status *amend_frame(loading *l, const char *key, sq_token_role role, sq_token_list *side) {
  const json_t *wanted = json_object_get(l->config, key);
  if (json_is_false(wanted) && side->count == 1 && side->ids[0] == l->roles[role]) side->count = 0;
  return json_is_true(wanted) && !side->count ? sq_token_list_append(l->tokenizer, side, l->roles[role]) : NULL;
}

static squall_status *add_end(sq_tokenizer *tokenizer, int64_t id) {
  return id < 0 || id > INT32_MAX ? NULL : sq_token_list_append(tokenizer, &tokenizer->ends, (squall_token)id);
}

static squall_status *read_ends(loading *l) {
  static const char *const config_keys[] = {"eos_token_id", "text_config.eos_token_id"};
  SQ_TRY(add_end(l->tokenizer, l->roles[SQ_TOKEN_EOS]));
  for (size_t i = 0; i < SQ_COUNT(config_keys); i++) {
    const sq_meta *ids = sq_metadata_find(&l->checkpoint->metadata, config_keys[i]);
    if (ids && ids->count && ids->kind != SQ_META_INTEGER)
      return sq_fail(SQUALL_BAD_FILE, "%s/config.json: %s is not a token id or a list of them", l->checkpoint->path,
                     ids->key);
    for (size_t j = 0; ids && j < ids->count; j++) SQ_TRY(add_end(l->tokenizer, ids->integers[j]));
  }
  const json_t *ids = json_object_get(l->generation, "eos_token_id");
  const size_t count = json_is_array(ids) ? json_array_size(ids) : ids && !json_is_null(ids);
  for (size_t i = 0; i < count; i++) {
    const json_t *id = json_is_array(ids) ? json_array_get(ids, i) : ids;
    if (!json_is_integer(id))
      return sq_fail(SQUALL_BAD_FILE, "%s/generation_config.json: eos_token_id is not a token id or a list of them",
                     l->checkpoint->path);
    SQ_TRY(add_end(l->tokenizer, json_integer_value(id)));
  }
  return NULL;
}

// One string, or a list of {"name": ..., "template": ...}.
static squall_status *read_config_templates(loading *l) {
  const json_t *value = json_object_get(l->config, "chat_template");
  if (json_is_string(value)) return sq_tokenizer_add_template(l->tokenizer, sq_span_of("default"), sq_json_span(value));
  bool valid = !value || json_is_null(value) || json_is_array(value);
  for (size_t i = 0; valid && i < json_array_size(value); i++) {
    const sq_span name = sq_json_span(json_object_get(json_array_get(value, i), "name"));
    const sq_span source = sq_json_span(json_object_get(json_array_get(value, i), "template"));
    valid = name.data && source.data;
    if (valid) SQ_TRY(sq_tokenizer_add_template(l->tokenizer, name, source));
  }
  if (valid) return NULL;
  return sq_fail(SQUALL_BAD_FILE, "%s/tokenizer_config.json: chat_template is not a string or a list of named ones",
                 l->checkpoint->path);
}

static squall_status *read_template_file(loading *l, const char *name, const char *file) {
  const char *path = path_of(l, file);
  if (!path) return sq_out_of_memory();
  if (sq_file_is_absent(path)) return NULL;
  sq_mapping mapping;
  SQ_TRY(sq_file_map(path, &mapping));
  const sq_span source = {(const char *)mapping.data, mapping.size};
  squall_status *status = source.size && sq_is_failed_download(source.data, source.size)
                              ? sq_fail_foreign(source.data, source.size, "a template")
                              : sq_tokenizer_add_template(l->tokenizer, sq_span_of(name), source);
  sq_file_unmap(&mapping);
  return sq_annotate(status, "%s", path);
}

static squall_status *read_files(loading *l) {
  const char *folder = l->checkpoint->path, *path = path_of(l, "tokenizer.json");
  l->added = json_object();
  if (!path || !l->added) return sq_out_of_memory();
  if (sq_file_is_absent(path))
    return sq_fail(
        SQUALL_NOT_FOUND,
        "%s has no tokenizer.json; transformers' save_pretrained writes one from tokenizer.model or vocab.json",
        folder);
  SQ_TRY(sq_file_map(path, &l->mapping));
  SQ_TRY(sq_json_load_optional(folder, "tokenizer_config.json", &l->config));
  SQ_TRY(sq_json_load_optional(folder, "special_tokens_map.json", &l->special_map));
  SQ_TRY(sq_json_load_optional(folder, "generation_config.json", &l->generation));
  SQ_TRY(sq_annotate(read_tokenizer_json(l), "%s", path));
  SQ_TRY(read_roles(l));
  SQ_TRY(amend_frame(l, "add_bos_token", SQ_TOKEN_BOS, &l->tokenizer->before));
  SQ_TRY(amend_frame(l, "add_eos_token", SQ_TOKEN_EOS, &l->tokenizer->after));
  SQ_TRY(read_ends(l));
  SQ_TRY(read_config_templates(l));
  SQ_TRY(read_template_file(l, "default", "chat_template.jinja"));
  return read_template_file(l, "tool_use", "additional_chat_templates/tool_use.jinja");
}

squall_status *sq_tokenizer_read_folder(sq_tokenizer *tokenizer, const sq_checkpoint *checkpoint) {
  loading l = {tokenizer, checkpoint};
  squall_status *status = read_files(&l);
  json_t *const held[] = {l.file, l.config, l.special_map, l.generation, l.added};
  for (size_t i = 0; i < SQ_COUNT(held); i++) json_decref(held[i]);
  sq_file_unmap(&l.mapping);
  return status;
}
