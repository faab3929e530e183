// Matrix times BLOCK_TOKENS tokens, 1 to 8, in the GPU shape. A group takes BLOCK_ROWS rows: members side by side cover
// them with 16-byte loads, and each such slice of the group takes every SLICES-th chunk, so each weight is read once.
// One token is prepared here, into local memory; more come prepared.
// Grid: (BLOCK_ROWS rows, 1); with a stack, (BLOCK_ROWS rows, choice; token).
#if BLOCK_TOKENS == 1
#define prepared_space local
#endif
#include "kernels/cache.cl"
#include "kernels/product.cl"
#include "kernels/router.cl"
#include "kernels/tile_gpu.cl"
#include "kernels/turn.cl"

enum { STRIPS = BLOCK_ROWS / LANES, SLICES = GROUP / STRIPS, SUMMED_TOKENS = BLOCK_TOKENS < 4 ? BLOCK_TOKENS : 4 };
enum {
  SLAB_FLOATS = SLAB_CHUNKS * (QUANTIZED_LAYOUTS ? sizeof(sq_quantized_chunk) / 4 + CHUNK_VECTORS : SQ_CHUNK_COLUMNS)
};

#if GROUP * LANES < BLOCK_ROWS * BLOCK_TOKENS
#error each token needs a slice to finish it
#endif

// With rope, the two passes take a strip from each half of a head, so that one member holds both sides of each pair.
INLINE band strip_band(const product_arguments *a, int index, int pass) {
  if (!a->rotates) return band_at(a, index, LANES, pass);
  const int turning = a->heads * a->key_size / (2 * LANES), start = index < turning ? 0 : turning;
  const int strips = (index < turning ? a->key_size : a->value_size) / (2 * LANES);
  return band_at(a, index + start + ((index - start) / strips + pass) * strips, LANES, 0);
}

// Rope and the cache store, for the strips at columns `first` and `second` of the product.
INLINE void write_pairs(const product_arguments *a, int token, int first, int second, vfloat low, vfloat high) {
  if (a->has_bias) low += LOAD(global, a->bias + first), high += LOAD(global, a->bias + second);
  const int turning = a->heads * a->key_size, index = INDEX_OF(a, token);
  const float v[8] = {low.x, low.y, low.z, low.w, high.x, high.y, high.z, high.w};
#define COLUMN(k) (i + (k) % 4 + (k) / 4 * (second - first))
  if (first >= turning) {
    const int i = (first - turning) % a->value_size;
    const cached_head h = CACHED_HEAD(a, token, (first - turning) / a->value_size);
    UNROLL for (int k = 0; k < 8; k++) {
      if (has_page(h, index)) store_element(value_of(h, index), COLUMN(k), v[k]);
    }
    return;
  }
  const int i = first % a->key_size, key_head = first / a->key_size - (a->heads - a->key_heads);
  cached_row key = OWN_KEY(a, token, key_head);
  key.across = true; // a latent cache is never stored from here
  UNROLL for (int k = 0; k < 4; k++) {
    const int one = a->adjacent ? 2 * k : k, other = a->adjacent ? one + 1 : one + 4;
    const float angle = (float)a->positions[token] * a->frequencies[a->adjacent ? COLUMN(one) / 2 : i + k];
    turn_pair(rotation_by(angle, a->magnitude), v[one], v[other], COLUMN(one), COLUMN(other),
              a->turned + (size_t)token * turning + first - i, key);
  }
}

// Sums a tile over the slices. Slice t gets the sums of token t, and the slices beyond get nothing of use.
INLINE vfloat sum_slices(const tile *sums, local vfloat *shared) {
  vfloat total = splat(0);
  UNROLL for (int first = 0; first < BLOCK_TOKENS; first += SUMMED_TOKENS) {
    barrier(CLK_LOCAL_MEM_FENCE);
    UNROLL for (int t = 0; t < SUMMED_TOKENS; t++) shared[t * GROUP + MEMBER] = sums->sums[first + t][0];
    barrier(CLK_LOCAL_MEM_FENCE);
    const int t = MEMBER / STRIPS - first;
    if (t >= 0 && t < SUMMED_TOKENS)
      for (int slice = 0; slice < SLICES; slice++) total += shared[t * GROUP + slice * STRIPS + MEMBER % STRIPS];
  }
  return total;
}

// Adds this member's share of the chunks [first, end), for one pass. x holds chunk `first`.
INLINE void add_slice(const product_arguments *a, tile *to, int index, int pass, int first, int end,
                      const prepared_space uchar *x) {
  const int slice = MEMBER / STRIPS;
  tile_work work = strip_band(a, index, pass).work;
  work.first_chunk = first + slice;
  // An expert in another buffer is passed over here, since PoCL 3.1 miscompiles a branch around the barriers.
  work.end_chunk = a->stacking != SQ_NO_STACK && a->rows == 0 ? first : end;
  work.chunk_step = SLICES;
  x += slice * BLOCK_TOKENS * sq_prepared_bytes(a->quantized);
#if BLOCK_TOKENS > 1 && QUANTIZED_LAYOUTS
  IN_ITS_LAYOUT(work.layout, add_tokens, to, a->rows, work, (const prepared_space sq_quantized_chunk *)x);
#else
  add_chunks(to, (tile_size){BLOCK_TOKENS, 1}, work, x);
#endif
}

INLINE void multiply_rows(const product_arguments *a, local float *shared, int group) {
  const int chunks = sq_chunk_count(a->columns), wanted = group * STRIPS + MEMBER % STRIPS,
            index = smaller(wanted, a->tiles - 1);
  // The passes are written out, since Intel's compiler does not unroll a loop that holds a long one.
  const bool twice = a->gated || a->rotates;
  tile passes[2] = {empty_tile(), empty_tile()};
  vfloat sums[2] = {splat(0), splat(0)};
#if BLOCK_TOKENS == 1
  const normalizer n = NORMALIZER(a, a->x, 0, a->columns, shared);
  if (a->keeps_norm && group == 0)
    FOR_COLUMNS(i, a->columns) store_some(a->normed + i, normalized(n, a->x, i, a->columns), a->columns - i);
  local uchar *x = (local uchar *)(shared + (QUANTIZED_LAYOUTS ? SLAB_VECTORS : 0));
  for (int slab = 0; slab < chunks; slab += SLAB_CHUNKS) {
    prepare_slab(n, a->x, a->columns, slab, a->quantized, x, sq_prepared_bytes(a->quantized), shared);
    barrier(CLK_LOCAL_MEM_FENCE);
    const int end = smaller(slab + SLAB_CHUNKS, chunks);
    add_slice(a, &passes[0], index, 0, slab, end, x);
    if (twice) add_slice(a, &passes[1], index, 1, slab, end, x);
  }
  sums[0] = sum_slices(&passes[0], (local vfloat *)shared);
#else
  // The first pass is summed before the second starts, which frees its registers.
  add_slice(a, &passes[0], index, 0, 0, chunks, a->prepared);
  sums[0] = sum_slices(&passes[0], (local vfloat *)shared);
  if (twice) add_slice(a, &passes[1], index, 1, 0, chunks, a->prepared);
#endif
  if (twice) sums[1] = sum_slices(&passes[1], (local vfloat *)shared);

  const int token = MEMBER / STRIPS;
  if (wanted >= a->tiles || token >= a->rows) return;
  const band first = strip_band(a, index, 0), second = strip_band(a, index, 1);
  if (a->rotates)
    write_pairs(a, token, first.column + first.work.row, second.column + second.work.row, sums[0], sums[1]);
  else
    write_product(a, first, token, first.work.row, LANES, sums[0], sums[1]);
}

// Every group finds the routes for itself, which costs less than a launch.
INLINE int routed_expert(const product_arguments *a, int token, int choice, bool keeps, local float *shared) {
  const route_arguments router = {SQ_ROUTER_PART_BUFFERS(SAME_BUFFER) SQ_ROUTER_PART_SCALARS(SAME_SCALAR).choices =
                                      a->choices};
  find_routes(&router, token, keeps, shared);
  const int expert = expert_numbered(shared[a->choices + choice], a->experts);
  meet();
  return expert;
}

// In a mix, a group takes its rows of every choice in turn.
INLINE void matvec(const product_arguments *a, local float *shared, int x, int token) {
  const bool stacked = a->stacking != SQ_NO_STACK;
  const int first = stacked ? x / a->groups : 0,
            routed = a->finds_routes ? routed_expert(a, token, first, x == 0, shared) : 0;
  for (int turn = 0; turn < (a->mixes ? a->choices : 1); turn++) {
    const int choice = first + turn, expert = !stacked || a->finds_routes ? routed : EXPERT_OF(a, token, choice);
    const product_arguments b = choice_product(a, token, choice, expert);
    multiply_rows(&b, shared, stacked ? x % a->groups : x);
  }
}

// The smallest slab has room for ROUTER_FLOATS(SQ_MOST_FUSED_EXPERTS).
KERNEL(matvec, product, PRODUCT, BLOCK_TOKENS == 1 ? SLAB_FLOATS : SUMMED_TOKENS * GROUP * LANES)
