// Whatever happens to a sequence and to its neighbours, its logits are those of its tokens alone.
#include "base/numbers.h"
#include "tests/support/tiny.h"

enum { SLOTS = 4, LONGEST = 120, ROUNDS = 150, T5_END = 2 };

typedef struct {
  squall_token tokens[LONGEST];
  int32_t length;
} text;

typedef struct {
  tiny t, alone;
  squall_sequence *sequences[SLOTS];
  text texts[SLOTS];
  void *saved;
  size_t saved_size;
  text saved_text;
  int32_t source; // the tokens of an encoder-decoder's source; 0 for other models
  uint64_t random;
} world;

static int32_t below(world *w, int32_t limit) { return (int32_t)(sq_random_bits(&w->random) % (uint64_t)limit); }

static void check_logits(world *w, int slot, size_t output) {
  const text *own = &w->texts[slot];
  float expected[TINY_VOCABULARY], actual[TINY_VOCABULARY];
  assert_ok(squall_context_logits(w->t.context, output, actual));
  assert_ok(squall_sequence_rewind(w->alone.sequence, 0));
  assert_ok(squall_context_run(w->alone.context, SQUALL_BATCH(.count = (size_t)own->length, .tokens = own->tokens,
                                                              .sequence = w->alone.sequence)));
  assert_ok(squall_context_logits(w->alone.context, 0, expected));
  cr_assert_lt(nmse(expected, actual, TINY_VOCABULARY), 1e-8, "slot %d with %d tokens", slot, own->length);
}

// One batch, in which the sequences take turns, with a prompt for some and a single token for others.
static void extend(world *w) {
  squall_token tokens[SLOTS * LONGEST];
  squall_sequence *owners[SLOTS * LONGEST];
  bool outputs[SLOTS * LONGEST];
  int32_t left[SLOTS];
  int order[SLOTS];
  size_t count = 0, output_count = 0;
  for (int s = 0; s < SLOTS; s++)
    left[s] = (int32_t)sq_min(below(w, 2) ? below(w, 2) : below(w, 40), LONGEST - w->texts[s].length);
  for (int turn = 0; turn < 40 * SLOTS; turn++) {
    const int s = turn % SLOTS;
    text *own = &w->texts[s];
    if (!left[s]) continue;
    tokens[count] = own->tokens[own->length] =
        own->length + 1 == w->source ? T5_END : 3 + below(w, TINY_VOCABULARY - 3);
    owners[count] = w->sequences[s];
    own->length++;
    if ((outputs[count++] = !--left[s] && own->length >= w->source)) order[output_count++] = s;
  }
  if (!count) return;
  assert_ok(squall_context_run(
      w->t.context, SQUALL_BATCH(.count = count, .tokens = tokens, .sequences = owners, .outputs = outputs)));
  for (size_t i = 0; i < output_count; i++) check_logits(w, order[i], i);
}

static void restore(world *w, int slot) {
  squall_state *state;
  assert_ok(squall_state_open_memory(w->saved, w->saved_size, &state));
  assert_ok(squall_state_restore(state, &w->sequences[slot], 1));
  squall_state_free(state);
  w->texts[slot] = w->saved_text;
}

static void disturb(world *w) {
  const int slot = below(w, SLOTS), other = (slot + 1 + below(w, SLOTS - 1)) % SLOTS;
  text *own = &w->texts[slot];
  switch (below(w, 6)) {
  case 0:
    squall_sequence_free(w->sequences[slot]);
    assert_ok(squall_sequence_fork(w->sequences[other], &w->sequences[slot]));
    *own = w->texts[other];
    break;
  case 1: assert_ok(squall_sequence_rewind(w->sequences[slot], own->length = below(w, own->length + 1))); break;
  case 2:
    assert_ok(squall_sequence_rewind(w->sequences[slot], own->length -= below(w, (int32_t)sq_min(own->length, 5) + 1)));
    break;
  case 3:
    *own = w->texts[other];
    assert_ok(squall_sequence_reuse(w->sequences[slot], own->tokens, (size_t)below(w, own->length + 1), &own->length));
    break;
  case 4:
    squall_free(w->saved);
    assert_ok(squall_state_save_memory(&w->sequences[slot], 1, NULL, &w->saved, &w->saved_size));
    w->saved_text = *own;
    break;
  default:
    if (w->saved) restore(w, slot);
  }
  cr_assert_eq(squall_sequence_length(w->sequences[slot]), own->length);
  cr_assert_arr_eq(squall_sequence_tokens(w->sequences[slot]), own->tokens, (size_t)own->length * sizeof *own->tokens);
}

static void churn(squall_device *device, const char *architecture, const char *settings, int rounds) {
  const char *path = tiny_file(architecture, "f32", settings);
  squall_context_options options = {
      sizeof options, SLOTS * 128, 24, SLOTS, .key_type = SQUALL_CACHE_F32, .value_type = SQUALL_CACHE_F32};
  world w = {tiny_load(path, device, &options), tiny_load(path, device, &options),
             .source = strcmp(architecture, "t5") == 0 ? 19 : 0, .random = 7};
  squall_cache_usage before = {sizeof before}, after = {sizeof after};
  squall_context_usage(w.t.context, &before);
  w.sequences[0] = w.t.sequence;
  for (int s = 1; s < SLOTS; s++) assert_ok(squall_sequence_create(w.t.context, &w.sequences[s]));
  for (int round = 0; round < rounds; round++) {
    extend(&w);
    for (int i = below(&w, 4); i > 0; i--) disturb(&w);
  }

  squall_sequence_keep(w.sequences[1]);
  assert_ok(squall_sequence_rewind(w.sequences[1], 0));
  squall_context_usage(w.t.context, &after);
  cr_assert(after.sequences == 1 && after.used_tokens == 0 && after.free_tokens == before.free_tokens &&
                after.used_bytes == before.used_bytes,
            "pages have leaked");
  squall_free(w.saved);
  tiny_free(&w.t);
  tiny_free(&w.alone);
}

#define WINDOW "use_sliding_window=true max_window_layers=1 attention.sliding_window=21 context_length=32768"

static void of_each_kind(squall_device *device) {
  churn(device, "qwen2", WINDOW, ROUNDS);
  churn(device, "deepseek2", NULL, ROUNDS);
  churn(device, "qwen35", NULL, ROUNDS);
  churn(device, "rwkv7", NULL, ROUNDS);
  churn(device, "mamba2", NULL, ROUNDS);
  churn(device, "t5", NULL, ROUNDS);
}
VARIANT(sequences, cpu, of_each_kind, false, .id = "cpu", .threads = 1)

static void briefly(squall_device *device) {
  churn(device, "qwen2", WINDOW, ROUNDS / 5);
  churn(device, "qwen35", NULL, ROUNDS / 5);
}
ON_OPENCL_VARIANTS(sequences, briefly, true)

Test(sequences, forks_share_the_prompt_and_there_are_only_so_many) {
  enum { FORKS = 16, PROMPT = 1000 };
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1));
  tiny t = tiny_load(tiny_file("qwen2", "f32", NULL), device,
                     SQUALL_CONTEXT_OPTIONS(.context_size = 1300, .max_sequences = FORKS + 1));
  float logits[TINY_VOCABULARY];
  tiny_run(&t, 0, PROMPT, logits);
  squall_sequence *forks[FORKS], *extra;
  for (int i = 0; i < FORKS; i++) assert_ok(squall_sequence_fork(t.sequence, &forks[i]));
  assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = FORKS, .tokens = tiny_tokens(), .sequences = forks)));
  squall_cache_usage usage = {sizeof usage};
  squall_context_usage(t.context, &usage);
  cr_assert_eq(usage.used_tokens, sq_round_up(PROMPT, SQUALL_PAGE_TOKENS) + (int64_t)FORKS * SQUALL_PAGE_TOKENS);
  assert_fails(squall_sequence_fork(t.sequence, &extra), SQUALL_CONTEXT_FULL, "17");
  tiny_free(&t);
  squall_device_free(device);
}

Test(sequences, an_encoder_decoder_has_no_logits_inside_its_source) {
  squall_device *device = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1));
  tiny t = tiny_load(tiny_file("t5", "f32", NULL), device, NULL);
  const squall_token tokens[] = {7, 8, T5_END};
  assert_fails(squall_context_run(t.context, SQUALL_BATCH(.count = 2, .tokens = tokens, .sequence = t.sequence)),
               SQUALL_INVALID_ARGUMENT, "no logits before the token 2");
  cr_assert_eq(squall_sequence_length(t.sequence), 0);
  assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = 3, .tokens = tokens, .sequence = t.sequence)));
  tiny_free(&t);
  squall_device_free(device);
}
