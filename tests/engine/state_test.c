// Saved state: between devices, from a stored file, and all that is refused.
#include "tests/support/program.h"
#include "tests/support/tiny.h"

enum { SAVED = 45 };
#define SAMPLES SQ_SOURCE_DIR "/tests/engine/data/"
#define WINDOW "use_sliding_window=true max_window_layers=1 attention.sliding_window=21 context_length=32768"

static squall_device *open_cpu(void) { return open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1)); }

static squall_status *restore(const char *path, squall_sequence *const *sequences, size_t count) {
  squall_state *state;
  squall_status *status = squall_state_open(path, &state);
  if (status) return status;
  status = squall_state_restore(state, sequences, count);
  squall_state_free(state);
  return status;
}

static void carry(const char *model, squall_device *from, squall_device *to, squall_cache_type type) {
  tiny first =
      tiny_load(model, from, SQUALL_CONTEXT_OPTIONS(.context_size = 200, .key_type = type, .value_type = type));
  tiny second = tiny_load(
      model, to, SQUALL_CONTEXT_OPTIONS(.context_size = 90, .batch_size = 7, .key_type = type, .value_type = type));
  float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
  tiny_run(&first, 0, SAVED, expected);
  tiny_run(&second, 500, 30, actual);
  assert_ok(squall_state_save(&first.sequence, 1, NULL, scratch_path("state")));
  assert_ok(restore(scratch_path("state"), &second.sequence, 1));
  tiny_run(&first, SAVED, 3, expected);
  tiny_run(&second, SAVED, 3, actual);
  cr_assert_lt(nmse(expected, actual, TINY_VOCABULARY), type == SQUALL_CACHE_Q8_0 ? 1e-3 : 1e-6, "%s", model);
  tiny_free(&first);
  tiny_free(&second);
}

static void both_ways(squall_device *device) {
  squall_device *cpu = open_cpu();
  const struct {
    const char *architecture, *settings;
    squall_cache_type type;
  } models[] = {
      {"qwen2", WINDOW, SQUALL_CACHE_F16}, {"qwen35", NULL, SQUALL_CACHE_Q8_0}, {"mamba2", NULL, SQUALL_CACHE_F16}};
  for (size_t i = 0; i < SQ_COUNT(models); i++) {
    const char *model = tiny_file(models[i].architecture, "f32", models[i].settings);
    carry(model, device, cpu, models[i].type);
    carry(model, cpu, device, models[i].type);
  }
  squall_device_free(cpu);
}
ON_OPENCL_VARIANTS(state_between_devices, both_ways, true)

Test(state, a_refusal_leaves_the_sequence_as_it_was) {
  squall_device *cpu = open_cpu();
  const char *model = tiny_file("qwen2", "f32", NULL);
  tiny t = tiny_load(model, cpu, NULL);
  float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
  tiny_run(&t, 100, SAVED, expected);
  char *bytes;
  size_t size;
  assert_ok(squall_state_save_memory(&t.sequence, 1, NULL, (void **)&bytes, &size));
  assert_ok(squall_sequence_rewind(t.sequence, 0));
  tiny_run(&t, 0, 21, expected);
  assert_ok(squall_sequence_rewind(t.sequence, 20));

  for (size_t at = 12; at < size; at += at < 200 ? 7 : 997) {
    assert_fails(restore(scratch_file("short", bytes, at), &t.sequence, 1), SQUALL_BAD_FILE, "short");
    bytes[at] ^= 4;
    assert_fails(restore(scratch_file("altered", bytes, size), &t.sequence, 1), SQUALL_BAD_FILE, "checksum");
    bytes[at] ^= 4;
  }
  assert_fails(restore(model, &t.sequence, 1), SQUALL_BAD_FILE, "not a state that Squall saved");
  bytes[8]++;
  assert_fails(restore(scratch_file("newer", bytes, size), &t.sequence, 1), SQUALL_UNSUPPORTED, "version 2");

  assert_ok(squall_synth("qwen2", scratch_path("other.gguf"), SQUALL_SYNTH_OPTIONS(.seed = 99)));
  tiny foreign[] = {tiny_load(scratch_path("other.gguf"), cpu, NULL),
                    tiny_load(model, cpu, SQUALL_CONTEXT_OPTIONS(.rope_base = 77)),
                    tiny_load(model, cpu, SQUALL_CONTEXT_OPTIONS(.key_type = SQUALL_CACHE_F32))};
  const char *reasons[] = {"another model", "other rope settings", "keys"};
  for (size_t i = 0; i < SQ_COUNT(foreign); i++) {
    tiny_run(&foreign[i], 0, 5, actual);
    assert_ok(squall_state_save(&foreign[i].sequence, 1, NULL, scratch_path("foreign")));
    assert_fails(restore(scratch_path("foreign"), &t.sequence, 1), SQUALL_INVALID_ARGUMENT, reasons[i]);
    tiny_free(&foreign[i]);
  }
  tiny_run(&t, 20, 1, actual);
  cr_assert_lt(nmse(expected, actual, TINY_VOCABULARY), 1e-6);
  squall_free(bytes);
  tiny_free(&t);
  squall_device_free(cpu);
}

Test(state, a_partial_state_takes_the_place_of_a_rewind) {
  squall_device *cpu = open_cpu();
  tiny t = tiny_load(tiny_file("qwen35", "f32", NULL), cpu, NULL);
  float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
  tiny_run(&t, 0, SAVED, expected);
  size_t whole, partial;
  assert_ok(squall_state_save(&t.sequence, 1, NULL, scratch_path("whole")));
  assert_ok(squall_state_save(&t.sequence, 1, SQUALL_SAVE_OPTIONS(.partial = true), scratch_path("partial")));
  contents_of(scratch_path("whole"), &whole), contents_of(scratch_path("partial"), &partial);
  cr_assert_lt(partial, whole);
  tiny_run(&t, SAVED, 1, expected);
  tiny_run(&t, SAVED + 1, 30, actual);
  assert_ok(restore(scratch_path("partial"), &t.sequence, 1));
  tiny_run(&t, SAVED, 1, actual);
  cr_assert_lt(nmse(expected, actual, TINY_VOCABULARY), 1e-10);
  assert_ok(squall_sequence_rewind(t.sequence, 10));
  assert_fails(restore(scratch_path("partial"), &t.sequence, 1), SQUALL_INVALID_ARGUMENT, "is partial");
  tiny_free(&t);
  squall_device_free(cpu);
}

// The model has attention and recurrent state. The file holds the tokens 1 to 40, and a fork of them with 41 to 50.
Test(state, a_file_of_version_1_opens) {
  enum { VOCABULARY = 100 };
  squall_device *cpu = open_cpu();
  tiny t = tiny_load(SAMPLES "state_model", cpu, SQUALL_CONTEXT_OPTIONS(.context_size = 256, .max_sequences = 3));
  squall_sequence *restored[2];
  for (int i = 0; i < 2; i++) assert_ok(squall_sequence_create(t.context, &restored[i]));
  squall_state *state;
  squall_state_info info = {sizeof info};
  assert_ok(squall_state_open(SAMPLES "version_1.state", &state));
  squall_state_describe(state, &info);
  cr_assert_str_eq(info.note, "a sample");
  assert_ok(squall_state_restore(state, restored, info.sequences));
  squall_state_free(state);

  squall_token tokens[51];
  for (int i = 0; i < 51; i++) tokens[i] = i + 1;
  for (size_t i = 0, length = 40; i < 2; i++, length += 10) {
    float expected[VOCABULARY], actual[VOCABULARY];
    assert_ok(
        squall_context_run(t.context, SQUALL_BATCH(.count = 1, .tokens = tokens + length, .sequence = restored[i])));
    assert_ok(squall_context_logits(t.context, 0, actual));
    assert_ok(squall_sequence_rewind(t.sequence, 0));
    assert_ok(
        squall_context_run(t.context, SQUALL_BATCH(.count = length + 1, .tokens = tokens, .sequence = t.sequence)));
    assert_ok(squall_context_logits(t.context, 0, expected));
    cr_assert_lt(nmse(expected, actual, VOCABULARY), 1e-6);
  }
  tiny_free(&t);
  squall_device_free(cpu);
}
