// Rope's frequencies, with each way of stretching them over a longer context.
#include "planners/blocks/parts.h"

#include <math.h>

typedef struct {
  squall_planner *p;
  float *frequencies; // [pairs]
  int32_t pairs;
  double base;
  float factor;    // by which the context is stretched
  float magnitude; // of the turned columns
  float alpha;     // by which Hunyuan slows the last pair, through the base. Its folders call that "dynamic"
  bool long_rope, proportional;
} rope;

static double clamp01(double x) { return fmin(fmax(x, 0), 1); }

// Slows pair i by the whole factor if `kept` is 0, and not at all if it is 1.
static void slow(rope *r, int32_t i, double factor, double kept) {
  r->frequencies[i] = (float)(r->frequencies[i] * (kept + (1 - kept) / factor));
}

static int32_t original_context(squall_planner *p) {
  return squall_key_size(p, "rope.scaling.original_context_length", squall_key_size(p, "context_length", 0));
}

// The pair, as a real number, that makes this many turns within the original context.
static double pair_with_turns(const rope *r, double turns) {
  return r->pairs * log(original_context(r->p) / (turns * 2 * M_PI)) / log(r->base);
}

static double yarn_magnitude(const rope *r, double weight) {
  return r->factor > 1 ? 1 + 0.1 * weight * log((double)r->factor) : 1;
}

// DeepSeek's two weights for the magnitude. GGUF keeps a tenth of the second, and takes the first to be the same. For
// Mistral it keeps the second itself, and takes the first to be 1.
typedef struct {
  double turned, whole;
} yarn_weights;

static yarn_weights read_yarn_weights(squall_planner *p) {
  const float whole = squall_key_real(p, "rope.scaling.yarn_mscale_all_dim", 0);
  if (squall_key_flag(p, "rope.scaling.yarn_plain_multiplier", false))
    return (yarn_weights){squall_key_real(p, "rope.scaling.yarn_mscale", whole != 0 ? 0 : 1),
                          squall_key_real(p, "rope.scaling.yarn_log_multiplier", whole)};
  const float both = 10 * squall_key_real(p, "rope.scaling.yarn_log_multiplier", whole / 10);
  return (yarn_weights){squall_key_real(p, "rope.scaling.yarn_mscale", whole != 0 ? 0 : both), both};
}

// YaRN (Peng et al., 2023): a ramp between the fast pairs and the slow ones, and sharper attention.
static void scale_yarn(rope *r) {
  double fast = pair_with_turns(r, squall_key_real(r->p, "rope.scaling.yarn_beta_fast", 32));
  double slowest = pair_with_turns(r, squall_key_real(r->p, "rope.scaling.yarn_beta_slow", 1));
  if (squall_key_flag(r->p, "rope.scaling.yarn_truncate", true)) {
    fast = floor(fast);
    slowest = ceil(slowest);
  }
  fast = fmax(fast, 0);
  const double span = fmax(fmin(slowest, 2 * r->pairs - 1) - fast, 0.001);
  const double extrapolation = squall_key_real(r->p, "rope.scaling.yarn_ext_factor", 1);
  for (int32_t i = 0; i < r->pairs; i++) slow(r, i, r->factor, (1 - clamp01((i - fast) / span)) * extrapolation);

  const yarn_weights w = read_yarn_weights(r->p);
  const double usual =
      w.turned != 0 && w.whole != 0 ? yarn_magnitude(r, w.turned) / yarn_magnitude(r, w.whole) : yarn_magnitude(r, 1);
  if (extrapolation != 0) r->magnitude *= squall_key_real(r->p, "rope.scaling.yarn_magnitude", (float)usual);
}

static bool folder_scales_by(squall_planner *p, const char *type) {
  return strcmp(squall_key_text(p, "rope.scaling.folder_type", ""), type) == 0;
}

// Llama 3 keeps the frequency of pairs that turn often within the original context, and slows those that turn seldom.
// GGUF has that as a tensor of divisors, which stays when another scaling is asked for. So does this.
static bool read_llama3(const rope *r, squall_presence tensor, float *divisors) {
  if (!folder_scales_by(r->p, "llama3")) return false;
  const double factor = squall_key_real(r->p, "rope.llama3.factor", NAN);
  const double few = squall_key_real(r->p, "rope.llama3.low_frequency_factor", NAN);
  const double many = squall_key_real(r->p, "rope.llama3.high_frequency_factor", NAN);
  const double context = squall_key_size(r->p, "rope.llama3.original_context_length", 0);
  for (int32_t i = 0; i < r->pairs; i++) {
    const double turns = context * pow(r->base, -(double)i / r->pairs) / (2 * M_PI);
    const double kept = clamp01((turns - few) / (many - few));
    divisors[i] = (float)(1 / (kept + (1 - kept) / factor));
  }
  if (tensor) squall_tensor_derive(r->p, "/rope_freqs.weight", 1, r->pairs, divisors);
  return true;
}

static float turning_fraction(squall_planner *p) {
  return fminf(fmaxf(squall_key_real(p, "rope.dimension_fraction", 1), 0), 1);
}

// Gemma 4 spaces its frequencies over the whole head, and stops all but the fastest. GGUF has that as divisors too.
static bool read_proportional(const rope *r, squall_presence tensor, float *divisors) {
  if (!tensor || !folder_scales_by(r->p, "proportional")) return false;
  const int32_t turning = (int32_t)(turning_fraction(r->p) * (float)r->pairs);
  for (int32_t i = 0; i < r->pairs; i++) divisors[i] = i < turning ? 1 : 1e30F;
  squall_tensor_derive(r->p, "/rope_freqs.weight", 1, r->pairs, divisors);
  return true;
}

// LongRoPE (Ding et al., 2024) has two sets of divisors: tensors in GGUF, and lists in a folder's configuration. Keys
// that were turned by one are of no use to the other, so the context's size chooses once. False if there are none.
static bool read_long_rope(rope *r, squall_presence presence, float *divisors) {
  static const char *const tensors[] = {"/rope_factors_short.weight", "/rope_factors_long.weight"};
  static const char *const keys[] = {"rope.longrope.short_factors", "rope.longrope.long_factors"};
  const bool listed = presence && squall_key_reals(r->p, keys[0], r->pairs, divisors);
  if (!listed && !sq_is_present(r->p, tensors[0], presence)) return false;
  const bool is_long = squall_planner_step(r->p)->context_size > original_context(r->p);
  const bool order[] = {!is_long, is_long}; // the last one stays
  for (int i = 0; i < 2; i++)
    if (squall_key_reals(r->p, keys[order[i]], r->pairs, divisors))
      squall_tensor_derive(r->p, tensors[order[i]], 1, r->pairs, divisors);
    else
      squall_tensor_vector(r->p, tensors[order[i]], r->pairs, divisors);
  return true;
}

// GGUF files state what a folder leaves to follow from the two contexts.
static float long_rope_magnitude(squall_planner *p) {
  if (!squall_planner_reads_hugging_face(p)) return 1;
  const double original = original_context(p);
  const double factor =
      squall_key_real(p, "rope.longrope.factor", (float)(squall_key_size(p, "context_length", 0) / original));
  return squall_key_real(p, "rope.longrope.magnitude", factor > 1 ? (float)sqrt(1 + log(factor) / log(original)) : 1);
}

// A folder may leave YaRN's factor to follow from the two contexts. Old GGUF files have a key of their own for it.
static float implied_factor(squall_planner *p) {
  if (!folder_scales_by(p, "yarn")) return squall_key_real(p, "rope.scale_linear", 1);
  return (float)squall_key_size(p, "context_length", 0) / (float)original_context(p);
}

double sq_yarn_whole_head_magnitude(squall_planner *p) {
  if (strcmp(squall_key_text(p, "rope.scaling.type", ""), "yarn") != 0) return 1;
  const rope r = {p, .factor = squall_key_real(p, "rope.scaling.factor", implied_factor(p))};
  return yarn_magnitude(&r, read_yarn_weights(p).whole);
}

static void scale(rope *r) {
  r->magnitude = squall_key_real(r->p, "rope.scaling.attn_factor", r->long_rope ? long_rope_magnitude(r->p) : 1);
  const char *type = squall_key_text(r->p, "rope.scaling.type", "linear");
  // The divisors are all of LongRoPE's scaling. Phi-3's folders have also called it "su" and "yarn".
  if (r->long_rope && (strcmp(type, "longrope") == 0 || folder_scales_by(r->p, type))) return;
  if (r->alpha > 0 && strcmp(type, "dynamic") == 0) return;
  r->factor = squall_key_real(r->p, "rope.scaling.factor", implied_factor(r->p));
  if (r->factor == 0) r->factor = 1; // as some GGUF files say "none"
  if (strcmp(type, "yarn") == 0)
    scale_yarn(r);
  else if (strcmp(type, "linear") == 0 || (r->proportional && strcmp(type, "proportional") == 0))
    for (int32_t i = 0; i < r->pairs; i++) slow(r, i, r->factor, 0);
  else if (strcmp(type, "none") != 0 && strcmp(type, "default") != 0 && strcmp(type, "llama3") != 0 &&
           strcmp(type, "mrope") != 0)
    squall_graph_fail(squall_planner_graph(r->p), SQUALL_UNSUPPORTED, "rope scaling of the type %s is not supported",
                      type);
}

squall_value *squall_rotary(squall_planner *planner, const char *name, squall_value *x,
                            const squall_rotary_options *options) {
  squall_rotary_options o = {0};
  READ_OPTIONS(&o, options);
  squall_graph *g = squall_planner_graph(planner);
  const int32_t width = o.width ? o.width
                                : squall_key_size(planner, "rope.dimension_count",
                                                  (int32_t)((float)o.head_size * turning_fraction(planner)));
  if (width % 2 || width > o.head_size)
    return squall_graph_fail(g, SQUALL_BAD_FILE,
                             "rope.dimension_count is %d, and must be even and at most the key size, %d", width,
                             o.head_size);
  const bool scaled = o.unscaled_base == 0;
  rope r = {planner, .pairs = width / 2,
            .base = scaled ? squall_key_real(planner, "rope.freq_base", 10000) : o.unscaled_base, .factor = 1,
            .magnitude = 1};
  r.alpha = scaled ? squall_key_real(planner, "rope.scaling.alpha", 0) : 0;
  if (r.alpha > 0 && r.pairs > 1) r.base *= pow(r.alpha, r.pairs / (r.pairs - 1.0));
  squall_value *frequencies = squall_constant(g, SUFFIXED(name, ".frequencies"), r.pairs, &r.frequencies);
  if (!frequencies) return NULL;

  bool divided = scaled && sq_is_present(planner, "/rope_freqs.weight", o.factors);
  if (divided)
    squall_tensor_vector(planner, "/rope_freqs.weight", r.pairs, r.frequencies);
  else if (scaled)
    divided = read_llama3(&r, o.factors, r.frequencies) ||
              (r.proportional = o.width && read_proportional(&r, o.factors, r.frequencies)) ||
              (r.long_rope = read_long_rope(&r, o.long_factors, r.frequencies));
  for (int32_t i = 0; i < r.pairs; i++)
    r.frequencies[i] = (float)(pow(r.base, -(double)i / r.pairs) / (divided ? r.frequencies[i] : 1));
  if (scaled) scale(&r);
  for (int32_t i = 0; i < r.pairs; i++)
    if (!isfinite(r.frequencies[i]) || r.frequencies[i] < 0)
      return squall_graph_fail(g, SQUALL_BAD_FILE, "rope's base (%g) and scaling (%g) give pair %d the frequency %g",
                               r.base, r.factor, i, r.frequencies[i]);

  x = sq_turn_by_axes(planner, name, x, &o, r.frequencies, r.pairs);
  return squall_rope(g, name, x,
                     SQUALL_ROPE(.positions = squall_planner_step(planner)->positions, .frequencies = frequencies,
                                 .head_size = o.head_size, .pairing = o.pairing, .magnitude = r.magnitude));
}

float squall_sliding_rope_base(squall_planner *planner, float fallback) {
  squall_graph *g = squall_planner_graph(planner);
  const char *type = squall_key_text(planner, "rope_parameters.sliding_attention.rope_type", "default");
  const float base = squall_key_real(planner, "rope.freq_base_swa", fallback);
  if (strcmp(type, "default") != 0)
    squall_graph_fail(g, SQUALL_UNSUPPORTED, "rope scaling of the type %s is not supported in sliding layers", type);
  if (base <= 0) squall_graph_fail(g, SQUALL_BAD_FILE, "rope.freq_base_swa is %g, and must be positive", base);
  return base;
}
