// A chat's note is JSON: {"system": TEXT or null, "messages": [{"role": TEXT, "content": TEXT}, ...]}.
#include "cli/chat/saved.h"

#include "cli/console.h"

#include <stdlib.h>
#include <sys/stat.h>

static const char *note_of(const squall_state *state) {
  squall_state_info info = {.struct_size = sizeof info};
  squall_state_describe(state, &info);
  return info.note;
}

squall_status *sq_read_prompt_cache(sq_conversation *talk) {
  const sq_answer_flags *flags = &talk->session->arguments->answer;
  if (!flags->prompt_cache) return NULL;
  struct stat facts; // an empty file, as mktemp makes, has nothing to lose
  if (!flags->read_only_cache && (stat(flags->prompt_cache, &facts) != 0 || !facts.st_size)) return NULL;
  squall_state *state;
  SQ_TRY(sq_annotate(squall_state_open(flags->prompt_cache, &state), "cannot use the prompt cache (name another)"));
  squall_status *status = NULL;
  if (*note_of(state) && !flags->read_only_cache)
    status = sq_fail(SQUALL_INVALID_ARGUMENT, "%s is a saved chat, which would be overwritten", flags->prompt_cache);
  if (!status) status = squall_state_restore(state, &talk->session->sequence, 1);
  squall_state_free(state);
  return sq_annotate(status, "cannot use the prompt cache (delete it, or name another)");
}

squall_status *sq_write_prompt_cache(sq_conversation *talk) {
  const sq_answer_flags *flags = &talk->session->arguments->answer;
  if (!flags->prompt_cache || flags->read_only_cache) return NULL;
  return sq_annotate(squall_state_save(&talk->session->sequence, 1, NULL, flags->prompt_cache),
                     "cannot save the prompt cache");
}

// A slip of the keys must not cost a model or a document.
static squall_status *check_replaceable(const char *path) {
  struct stat facts;
  if (stat(path, &facts) != 0 || !S_ISREG(facts.st_mode) || !facts.st_size) return NULL;
  squall_state *state;
  squall_status *status = squall_state_open(path, &state);
  squall_state_free(state);
  return sq_annotate(status, "the file is not overwritten");
}

squall_status *sq_save_chat(sq_conversation *talk, const char *path) {
  SQ_TRY(check_replaceable(path));
  json_t *chat = json_pack("{sO? sO}", "system", talk->system, "messages", talk->turns);
  char *note = sq_allocated(json_dumps(chat, JSON_COMPACT));
  squall_status *status = squall_state_save(&talk->session->sequence, 1, SQUALL_SAVE_OPTIONS(.note = note), path);
  free(note);
  json_decref(chat);
  return status;
}

static bool is_chat(const json_t *system, const json_t *messages) {
  bool sound = (json_is_string(system) || json_is_null(system)) && json_is_array(messages);
  for (size_t i = 0; sound && i < json_array_size(messages); i++) {
    const json_t *message = json_array_get(messages, i);
    sound = json_is_string(json_object_get(message, "role")) && json_is_string(json_object_get(message, "content"));
  }
  return sound;
}

squall_status *sq_load_chat(sq_conversation *talk, const char *path) {
  squall_state *state;
  SQ_TRY(squall_state_open(path, &state));
  json_t *chat = json_loads(note_of(state), JSON_ALLOW_NUL, NULL);
  json_t *system = json_object_get(chat, "system"), *messages = json_object_get(chat, "messages");
  squall_status *status = is_chat(system, messages)
                              ? squall_state_restore(state, &talk->session->sequence, 1)
                              : sq_fail(SQUALL_BAD_FILE, "%s holds no messages: /save did not write it", path);
  if (!status) {
    json_decref(talk->system);
    json_decref(talk->turns);
    talk->system = json_is_null(system) ? NULL : json_incref(system);
    talk->turns = json_incref(messages);
  }
  json_decref(chat);
  squall_state_free(state);
  return status;
}
