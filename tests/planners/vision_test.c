// Embeddings in place of tokens: multi-axis rope, DeepStack and CogVLM's visual expert. And refusing real images.
#include "engine/model.h"
#include "tests/planners/cases.h"
#include "tests/support/tiny.h"

#include <math.h>

// As in scripts/make_image_references.py.
enum { TOKENS = 44, FIRST = 10, FRAMES = 2, HEIGHT = 3, WIDTH = 4, END = FIRST + FRAMES * HEIGHT * WIDTH };
enum { MOST_COLUMNS = 96, MOST_LOGITS = 17 * TINY_VOCABULARY };

typedef struct {
  squall_token tokens[TOKENS];
  int32_t positions[TOKENS], axes[TOKENS][SQUALL_EXTRA_AXES];
  float embeddings[TOKENS * MOST_COLUMNS];
} picture;

static void draw(const model_case *c, int32_t columns, picture *p) {
  cr_assert(c->token_count == TOKENS && columns <= MOST_COLUMNS);
  for (int32_t i = 0; i < TOKENS; i++) {
    const int32_t patch = i - FIRST;
    const bool inside = i >= FIRST && i < END;
    p->tokens[i] = inside ? -1 : c->tokens[i];
    p->positions[i] = inside ? FIRST + patch / (HEIGHT * WIDTH) : i < FIRST ? i : i - END + FIRST + WIDTH;
    p->axes[i][0] = inside ? FIRST + patch / WIDTH % HEIGHT : -7; // a token's are not read
    p->axes[i][1] = inside ? FIRST + patch % WIDTH : -7;
    for (int32_t column = 0; column < columns; column++)
      p->embeddings[i * columns + column] = (float)(0.3 * sin(i * column + column));
  }
}

static tiny load(const model_case *c, squall_device *device, int32_t batch_size) {
  tiny t = {0};
  assert_ok(squall_context_create(
      c->model, device, SQUALL_CONTEXT_OPTIONS(.context_size = 128, .batch_size = batch_size, .embedding_input = true),
      &t.context));
  assert_ok(squall_sequence_create(t.context, &t.sequence));
  return t;
}

// Of the last batch, whose outputs are the case's last `rows`.
static double error_of(const model_case *c, squall_context *context, size_t rows) {
  static float actual[MOST_LOGITS];
  for (size_t row = 0; row < rows; row++) assert_ok(squall_context_logits(context, row, actual + row * c->vocabulary));
  return nmse(c->expected + (c->rows - rows) * c->vocabulary, actual, rows * c->vocabulary);
}

static double image_error(const model_case *c, squall_device *device, int32_t batch_size, bool with_axes) {
  static picture p;
  tiny t = load(c, device, batch_size);
  draw(c, squall_context_embedding_size(t.context), &p);
  assert_ok(squall_context_run(t.context,
                               SQUALL_BATCH(.count = TOKENS, .tokens = p.tokens, .sequence = t.sequence,
                                            .positions = p.positions, .outputs = c->outputs, .embeddings = p.embeddings,
                                            .axis_positions = with_axes ? p.axes[0] : NULL)));
  const double error = error_of(c, t.context, c->rows);
  tiny_free(&t);
  return error;
}

static json_t *vision_list(const char *name) {
  json_t *family;
  assert_ok(sq_json_load(SQ_SOURCE_DIR "/tests/planners/cases", "vision.json", &family));
  json_t *list = json_incref(json_object_get(family, name));
  json_decref(family);
  cr_assert_gt(json_array_size(list), 0);
  return list;
}

static void check_images(squall_device *device) {
  json_t *list = vision_list("images"), *fields;
  size_t index;
  json_array_foreach(list, index, fields) {
    model_case c = open_case(fields);
    for (int32_t batch_size = 1; batch_size < 128; batch_size *= 7) {
      const double error = image_error(&c, device, batch_size, true);
      cr_log_info("%s, batch %d: NMSE %.1e", c.name, batch_size, error);
      cr_expect_leq(error, c.tolerance, "%s, batch %d: NMSE %.1e", c.name, batch_size, error);
    }
    cr_expect_gt(image_error(&c, device, TOKENS, false), 10 * c.tolerance, "%s does not need its axes", c.name);
    close_case(&c);
  }
  json_decref(list);
}

VARIANT(images, native, check_images, false, .id = "cpu", .threads = 1)
VARIANT(images, opencl_cpu_shape, check_images, true, .id = "opencl", .kernels = "cpu", .specialize = SQUALL_OFF)
VARIANT(images, opencl_gpu_shape, check_images, true, .id = "opencl", .kernels = "portable", .specialize = SQUALL_OFF)

static squall_device *cpu;
static void open_cpu(void) { cpu = open_device(SQUALL_DEVICE_OPTIONS(.id = "cpu", .threads = 1)); }
static void close_cpu(void) { squall_device_free(cpu); }
TestSuite(vision, .init = open_cpu, .fini = close_cpu);

Test(vision, a_converted_model_keeps_its_axes_and_a_shift_moves_them_all) {
  static picture p;
  json_t *list = vision_list("images");
  model_case c = open_case(json_array_get(list, 1));
  assert_ok(squall_convert(c.model, scratch_path("converted.gguf"), SQUALL_CONVERT_OPTIONS(.type = "f32")));
  squall_model_free(c.model);
  assert_ok(squall_model_open(scratch_path("converted.gguf"), NULL, &c.model));
  tiny t = load(&c, cpu, TOKENS);
  draw(&c, squall_context_embedding_size(t.context), &p);
  assert_ok(squall_context_run(t.context, SQUALL_BATCH(.count = TOKENS - 1, .tokens = p.tokens, .sequence = t.sequence,
                                                       .positions = p.positions, .embeddings = p.embeddings,
                                                       .axis_positions = p.axes[0])));
  assert_ok(squall_sequence_shift(t.sequence, 0, 29));
  assert_ok(
      squall_context_run(t.context, SQUALL_BATCH(.count = 1, .tokens = p.tokens + TOKENS - 1, .sequence = t.sequence)));
  cr_expect_leq(error_of(&c, t.context, 1), c.tolerance);

  assert_fails(squall_context_run(t.context, SQUALL_BATCH(.count = 1, .sequence = t.sequence, .positions = p.positions,
                                                          .embeddings = p.embeddings, .axis_positions = p.axes[0])),
               SQUALL_INVALID_ARGUMENT, "a position outside");
  tiny_free(&t);
  close_case(&c);
  json_decref(list);
}

Test(vision, cogvlm_s_embeddings_take_the_visual_expert_and_its_tokens_do_not) {
  json_t *list = vision_list("visual_experts"), *plain = json_pack("{ss ss}", "name", "cogvlm", "synth", "cogvlm");
  model_case c = open_case(json_array_get(list, 0)), text = open_case(plain);
  const float *table = sq_checkpoint_tensor(c.model->checkpoint, "token_embd.weight")->data;
  float *rows = SQ_NEW(&c.arena, float, c.token_count *MOST_COLUMNS);
  for (size_t i = 0; i < c.token_count; i++)
    memcpy(rows + i * MOST_COLUMNS, table + (size_t)c.tokens[i] * MOST_COLUMNS, MOST_COLUMNS * sizeof *rows);
  tiny t = load(&c, cpu, TOKENS);
  squall_batch batch =
      *SQUALL_BATCH(.count = c.token_count, .sequence = t.sequence, .outputs = c.outputs, .embeddings = rows);
  assert_ok(squall_context_run(t.context, &batch));
  cr_expect_leq(error_of(&c, t.context, c.rows), c.tolerance);

  assert_ok(squall_sequence_rewind(t.sequence, 0));
  batch.tokens = text.tokens;
  assert_ok(squall_context_run(t.context, &batch));
  cr_expect_leq(error_of(&text, t.context, c.rows), c.tolerance);
  batch.positions = batch.axis_positions = c.tokens;
  assert_fails(squall_context_run(t.context, &batch), SQUALL_INVALID_ARGUMENT, "rope has one axis");
  tiny_free(&t);
  close_case(&c);
  close_case(&text);
  json_decref(list);
  json_decref(plain);
}

Test(vision, chameleon_predicts_no_image_tokens) {
  static float logits[8200];
  tiny t = tiny_load(tiny_file("chameleon", "f32", "image_token_count=8192"), cpu, NULL);
  tiny_run(&t, 0, 3, logits);
  for (size_t i = 0; i < SQ_COUNT(logits); i++) cr_assert_eq(logits[i] < -1e20, i >= 4 && i < 8196, "token %zu", i);
  tiny_free(&t);
}

Test(vision, a_message_with_an_image_is_refused) {
  tiny t = tiny_load(tiny_file("qwen2vl", "f32", NULL), cpu, NULL);
  squall_tokenizer *tokenizer;
  squall_template *chat;
  squall_token *tokens;
  size_t count;
  assert_ok(squall_tokenizer_create(t.model, &tokenizer));
  assert_ok(squall_template_create(tokenizer, NULL, &chat));
  assert_fails(
      squall_template_tokenize(chat, "{\"messages\": [{\"role\": \"user\", \"content\": [{\"type\": \"image_url\"}]}]}",
                               &tokens, &count),
      SQUALL_UNSUPPORTED, "only the text side");
  squall_template_free(chat);
  squall_tokenizer_free(tokenizer);
  tiny_free(&t);
}
