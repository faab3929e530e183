// The vocode command: from WavTokenizer's codes to frames of a spectrum, and from those to a WAV file.
#include "base/new_file.h"
#include "cli/commands.h"
#include "cli/input.h"
#include "cli/session.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { SAMPLE_RATE = 24000, OVERLAP = 4, LOUDEST = 100 };

typedef struct {
  squall_token *items;
  size_t count;
} code_list;

// It takes a JSON list, and the "<|123|>" of the models that speak.
static squall_status *read_codes(const sq_arguments *arguments, code_list *codes) {
  static const char *const separators = " \t\r\n,[]<|>";
  sq_span text;
  SQ_TRY(sq_read_input(arguments, &text));
  for (size_t at = 0, size; text.data && (at += strspn(text.data + at, separators)) < text.size; at += size) {
    size = strspn(text.data + at, "0123456789");
    if (!size || size > 9)
      return sq_fail(SQUALL_INVALID_ARGUMENT, "code %zu is not a whole number from 0", codes->count + 1);
    SQ_APPEND(arguments->arena, codes, (squall_token)strtol(text.data + at, NULL, 10));
  }
  return codes->count ? NULL : sq_fail(SQ_WRONG_USAGE, "there are no codes: give -p CODES or -f FILE, or pipe them in");
}

typedef struct {
  size_t size;             // of a window, in samples
  double *cosines, *sines; // of a whole turn, in as many steps
  double *sums, *weights;  // by sample
} synthesis;

// A frame holds the logarithms of its bins' magnitudes, and then their phases. Its window is Hann's.
static void add_frame(const synthesis *s, const float *frame, size_t first, double *wave) {
  const size_t bins = s->size / 2 + 1;
  memset(wave, 0, s->size * sizeof *wave);
  for (size_t bin = 0; bin < bins; bin++) {
    const double magnitude =
        fmin(exp((double)frame[bin]), LOUDEST) * (bin == 0 || bin == bins - 1 ? 1 : 2) / (double)s->size;
    const double real = magnitude * cos((double)frame[bins + bin]),
                 imaginary = magnitude * sin((double)frame[bins + bin]);
    for (size_t i = 0, turn = 0; i < s->size; i++, turn = turn + bin < s->size ? turn + bin : turn + bin - s->size)
      wave[i] += real * s->cosines[turn] - imaginary * s->sines[turn];
  }
  for (size_t i = 0; i < s->size; i++) {
    const double window = (1 - s->cosines[i]) / 2;
    s->sums[first + i] += window * wave[i];
    s->weights[first + i] += window * window;
  }
}

// The inverse short-time Fourier transform, with a hop of samples for each frame.
static int16_t *synthesize(sq_arena *arena, const squall_embeddings *frames, size_t hop) {
  const size_t size = hop * OVERLAP, count = frames->rows * hop, margin = (size - hop) / 2;
  const synthesis s = {size, SQ_ARRAY(arena, double, size), SQ_ARRAY(arena, double, size),
                       SQ_ARRAY(arena, double, count + size), SQ_ARRAY(arena, double, count + size)};
  for (size_t i = 0; i < size; i++) sincos(2 * M_PI * (double)i / (double)size, &s.sines[i], &s.cosines[i]);
  double *wave = SQ_ARRAY(arena, double, size);
  for (size_t row = 0; row < frames->rows; row++)
    add_frame(&s, frames->values + row * frames->columns, row * hop, wave);
  int16_t *samples = SQ_ARRAY(arena, int16_t, count);
  for (size_t i = 0; i < count; i++)
    samples[i] = (int16_t)lrint(fmax(fmin(s.sums[margin + i] / s.weights[margin + i], 1), -1) * INT16_MAX);
  return samples;
}

static squall_status *write_wav(sq_new_file *file, const int16_t *samples, size_t count) {
  const uint32_t bytes = (uint32_t)(count * sizeof *samples);
  const struct {
    char riff[4];
    uint32_t rest;
    char kind[8];
    uint32_t format_bytes;
    uint16_t encoding, channels;
    uint32_t rate, byte_rate;
    uint16_t sample_bytes, bits;
    char data[4];
    uint32_t bytes;
  } header = {"RIFF", 36 + bytes, "WAVEfmt ", 16, 1, 1, SAMPLE_RATE, 2 * SAMPLE_RATE, 2, 16, "data", bytes};
  SQ_TRY(sq_new_file_write(file, &header, sizeof header));
  return sq_new_file_write(file, samples, bytes);
}

static squall_status *decode(sq_session *session, code_list codes, sq_new_file *file) {
  SQ_TRY(sq_session_prepare(session));
  SQ_TRY(sq_session_load_embedder(session, SQUALL_POOLING_NONE));
  const size_t window = (size_t)squall_embedder_size(session->embedder) - 2;
  if (window < (size_t)2 * OVERLAP || window % ((size_t)2 * OVERLAP))
    return sq_fail(SQUALL_UNSUPPORTED,
                   "the model gives no frames of a spectrum; 'vocode' takes a WavTokenizer decoder");
  squall_embeddings frames = {sizeof frames};
  SQ_TRY(squall_embed(session->embedder, &(squall_input){.tokens = codes.items, .size = codes.count}, 1,
                      SQUALL_EMBED_OPTIONS(.normalize = SQUALL_OFF), &frames));
  return write_wav(file, synthesize(session->arena, &frames, window / OVERLAP), frames.rows * (window / OVERLAP));
}

static squall_status *vocode(sq_session *session) {
  if (!session->arguments->output) return sq_fail(SQ_WRONG_USAGE, "'vocode' needs -o FILE.wav");
  code_list codes = {0};
  SQ_TRY(read_codes(session->arguments, &codes));
  sq_new_file file;
  SQ_TRY(sq_new_file_open(session->arguments->output, &file));
  return sq_new_file_close(&file, decode(session, codes, &file));
}

squall_status *sq_command_vocode(const sq_arguments *arguments) { return sq_with_session(arguments, vocode); }
