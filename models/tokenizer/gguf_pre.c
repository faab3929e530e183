// The table of GGUF pre-tokenizers. Patterns are in Oniguruma's syntax, as those of tokenizer.json are.
#include "models/tokenizer/gguf_pre.h"

#include "models/tokenizer/splitter.h"
#include "models/tokenizer/vocabulary.h"

#include <string.h>

// Most patterns since GPT-4's are one list of choices, and differ in how they take words, numbers or symbols.
#define CONTRACTION "(?i:'s|'t|'re|'ve|'m|'ll|'d)"
#define LEAD "[^\\r\\n\\p{L}\\p{N}]?"
#define WORD CONTRACTION "|" LEAD "\\p{L}+"
#define SYMBOLS " ?[^\\s\\p{L}\\p{N}]+"
#define BREAKS "[\\r\\n]*"
#define SPACES "\\s*[\\r\\n]+|\\s+(?!\\S)|\\s+"
#define LLAMA3 WORD "|\\p{N}{1,3}|" SYMBOLS BREAKS "|" SPACES

// Since GPT-4o, a word ends where lower case turns to upper.
#define UPPER "[\\p{Lu}\\p{Lt}\\p{Lm}\\p{Lo}\\p{M}]"
#define LOWER "[\\p{Ll}\\p{Lm}\\p{Lo}\\p{M}]"
#define CASED_WORD(upper, lower, tail) LEAD upper "*" lower "+" tail "|" LEAD upper "+" lower "*" tail
#define GPT4O(tail, number) CASED_WORD(UPPER, LOWER, tail) "|" number "|" SYMBOLS "[\\r\\n/]*|" SPACES
#define NOT_HAN(class) "(?:(?!\\p{Han})" class ")"

#define DEEPSEEK3_WORDS                                                                                                \
  "[!-/:-@\\[-`{-~][A-Za-z]+|[^\\r\\n\\p{L}\\p{P}\\p{S}]?[\\p{L}\\p{M}]+| ?[\\p{P}\\p{S}]+" BREAKS "|" SPACES
#define HAN_AND_KANA "[\u4e00-\u9fa5\u3040-\u30ff]+"
#define DEEPSEEK_SCRIPTS "[\u0800-\u9fa5\uac00-\ud7ff]+"
#define BLOOM " ?[^(\\s|.,!?\u2026\u3002\uff0c\u3001\u0964\u06d4\u060c)]+"
// Groups of three, counted from the right. \G goes on inside a run, so that only its first group looks ahead.
#define THOUSANDS(digit, end) "\\G(?<=" digit ")" digit "{3}|(?<!" digit ")" digit "{1,3}(?=(?:" digit "{3})*+" end ")"

// The letters that have case, as DeepSeek LLM lists them.
#define DEEPSEEK_LETTERS                                                                                               \
  "[A-Za-z\u00b5\u00c0-\u00d6\u00d8-\u00f6\u00f8-\u01ba\u01bc-\u01bf\u01c4-\u0293\u0295-\u02af\u0370-\u0373\u0376"     \
  "\u0377\u037b-\u037d\u037f\u0386\u0388-\u038a\u038c\u038e-\u03a1\u03a3-\u03f5\u03f7-\u0481\u048a-\u052f\u0531-"      \
  "\u0556\u10a0-\u10c5\u13a0-\u13f5\u13f8-\u13fd\u1c90-\u1cba\u1cbd-\u1cbf\u1d00-\u1d2b\u1d6b-\u1d77\u1d79-\u1d9a"     \
  "\u1e00-\u1f15\u1f18-\u1f1d\u1f20-\u1f45\u1f48-\u1f4d\u1f50-\u1f57\u1f59\u1f5b\u1f5d\u1f5f-\u1f7d\u1f80-\u1fb4"      \
  "\u1fb6-\u1fbc\u1fbe\u1fc2-\u1fc4\u1fc6-\u1fcc\u1fd0-\u1fd3\u1fd6-\u1fdb\u1fe0-\u1fec\u1ff2-\u1ff4\u1ff6-\u1ffc"     \
  "\u2102\u2107\u210a-\u2113\u2115\u2119-\u211d\u2124\u2126\u2128\u212a-\u212d\u212f-\u2134\u2139\u213c-\u213f"        \
  "\u2145-\u2149\u214e\u2183\u2184\u2c00-\u2c7b\u2c7e-\u2ce4\u2ceb-\u2cee\u2cf2\u2cf3\ua640-\ua66d\ua680-\ua69b"       \
  "\ua722-\ua76f\ua771-\ua787\ua78b-\ua78e\uab70-\uabbf\ufb00-\ufb06\ufb13-\ufb17\uff21-\uff3a\uff41-\uff5a"           \
  "\U00010400-\U0001044f\U000104b0-\U000104d3\U000104d8-\U000104fb\U00010c80-\U00010cb2\U00010cc0-\U00010cf2"          \
  "\U000118a0-\U000118df\U0001e900-\U0001e943]"

static const sq_gguf_pre rows[] = {
    {"default", {"[\\p{P}$+<=>^~|]+", SQ_GPT2_PATTERN, "\\p{N}+", "[0-9]{3}"}},
    {"gpt-2 phi-2 mpt olmo jais trillion granite-docling gigachat a.x-4.0 mellum modern-bert exaone4 "
     "jina-es jina-de jina-v2-es jina-v2-de",
     {SQ_GPT2_PATTERN}},
    {"roberta-bpe jina-v1-en jina-v2-code", {SQ_GPT2_PATTERN}, .add_separator = true},
    {"smollm starcoder refact command-r cohere2_moe codeshell exaone minerva-7b mellum2", {"\\p{N}", SQ_GPT2_PATTERN}},
    {"falcon", {"[\\p{P}$+<=>^~|`]+", SQ_GPT2_PATTERN, "[0-9]{3}"}},
    {"chameleon",
     {"<sentinel:[0-9]+>", "IMGIMG[A-I]{1,4}Z", "[\\t\\n]| {4}| {2}", "\\p{N}", SQ_PUNCTUATION_PATTERN,
      SQ_GPT2_PATTERN},
     .add_bos = true},
    {"bloom poro-chat gpt3-finnish", {BLOOM}},
    {"viking", {BLOOM, "\\p{N}"}},

    {"llama-bpe llama3 llama-v3 falcon3 falcon-h1 pixtral midm-2.0 lfm2 jina-v5-nano",
     {LLAMA3},
     .ignore_merges = true,
     .add_bos = true},
    {"dbrx smaug-bpe glm4 chatglm-bpe", {LLAMA3}},
    {"glm5", {LLAMA3}, .ignore_merges = true},
    {"minicpm5", {"\\p{N}{1,3}", WORD "|\\p{N}+|" SYMBOLS BREAKS "|" SPACES}, .ignore_merges = true},
    {"k2-horizon", {CONTRACTION "|" LEAD "[\\p{L}\\p{M}\u200c\u200d]+|\\p{N}{1,3}|" SYMBOLS BREAKS "|" SPACES}},
    {"ufakzeka", {LEAD "\\p{L}+|\\p{N}|" SYMBOLS BREAKS "|" SPACES}},
    {"qwen2 deepseek-r1-qwen kormo openpangu f2llmv2 megrez stablelm2 hunyuan solar-open grok-2 "
     "bailingmoe bailingmoe2 llada-moe domyn-edge",
     {WORD "|\\p{N}|" SYMBOLS BREAKS "|" SPACES}},
    {"laguna", {"\\n+", WORD "|\\p{N}|" SYMBOLS BREAKS "|" SPACES}},
    {"qwen35", {CONTRACTION "|" LEAD "[\\p{L}\\p{M}]+|\\p{N}| ?[^\\s\\p{L}\\p{M}\\p{N}]+" BREAKS "|" SPACES}},
    {"seed-coder", {WORD "|\\p{N}|" SYMBOLS "|" SPACES}},
    {"exaone-moe", {CONTRACTION "|" LEAD "\\p{L}(?:[\\p{L}\\p{M}]++| \\p{L})*+|\\p{N}|" SYMBOLS "[\\r\\n/]?|" SPACES}},
    {"jais-2",
     {WORD "|\\p{N}{1,3}|" SYMBOLS BREAKS "|\\s*[\\r\\n]+|"
           "(?:\\s{512}|\\s{256}|\\s{128}|\\s{64}|\\s{32}|\\s{16}|\\s{8}|\\s{4}|\\s{1,2})(?!\\S)|\\s"}},

    {"gpt-4o llama4 kanana2 minimax-m2 talkie", {GPT4O(CONTRACTION "?", "\\p{N}{1,3}")}},
    {"granite-embed-multi-97m inkling2", {GPT4O(CONTRACTION "?", "\\p{N}{1,3}")}, .ignore_merges = true},
    {"tekken nemotron-3.5-embed", {GPT4O("", "\\p{N}")}, .ignore_merges = true, .add_bos = true},
    {"tekken-num3", {GPT4O("", THOUSANDS("\\p{N}", "(?!\\p{N})"))}, .ignore_merges = true, .add_bos = true},
    {"tiny_aya cohere2moe", {THOUSANDS("\\d", "\\b"), GPT4O(CONTRACTION "?", "\\p{N}{1,3}")}},
    {"youtu",
     {"[\uac00-\ud7a3\u3131-\u318e]+|[\uff01\u2026\u201c\u201d\u2018\u2019\u2014\uff1a\uff1b\uff0c\u3001-\u303f"
      "\ufe30-\ufe4f]+|[\u3105-\u312f]+|" HAN_AND_KANA,
      GPT4O(CONTRACTION "?", "\\p{N}")},
     .ignore_merges = true},
    {"kimi-k2",
     {"\\p{Han}+|" CASED_WORD(NOT_HAN(UPPER), NOT_HAN(LOWER), CONTRACTION "?") "|\\p{N}{1,3}|" SYMBOLS BREAKS
                                                                               "|" SPACES}},

    {"deepseek-llm",
     {"[\\r\\n]", "\\s?" DEEPSEEK_LETTERS "+", "\\s?[!-/:-~\uff01-\uff0f\uff1a-\uff5e\u2018-\u201f\u3000-\u3002]+",
      "(?<!\\s)\\s++$", DEEPSEEK_SCRIPTS, "\\p{N}+"}},
    {"deepseek-coder", {"[\\r\\n]", "\\s?\\p{L}+", "\\s?\\p{P}+", DEEPSEEK_SCRIPTS, "\\p{N}"}},
    {"deepseek-v3 hunyuan-dense joyai-llm hy_v4", {"\\p{N}{1,3}", HAN_AND_KANA, DEEPSEEK3_WORDS}},
    {"afmoe",
     {THOUSANDS("\\p{N}", "(?!\\p{N})"),
      "[\u0e40-\u0eff\u1000-\u109f\u1100-\u11ff\u1780-\u17ff\u2f00-\u2fdf\u3040-\u30ff\u3400-\u4dbf\u4e00-\ufaff"
      "\uff65-\uff9f]+",
      DEEPSEEK3_WORDS}},
    {"superbpe", {"\\p{N}+", THOUSANDS("\\d", "(?!\\d)")}},
    {"gemma4", {"\\n+"}, .add_bos = true, .signs_spaces = true},
    {"sarvam-moe domyn-small granite-embed-multi-311m", {"\\n+"}, .signs_spaces = true},
};

const sq_gguf_pre *sq_gguf_pre_at(size_t index) { return index < SQ_COUNT(rows) ? &rows[index] : NULL; }

const sq_gguf_pre *sq_gguf_pre_find(sq_span name) {
  for (size_t i = 0; i < SQ_COUNT(rows); i++) {
    for (const char *names = rows[i].names; *names; names += strspn(names, " ")) {
      const size_t size = strcspn(names, " ");
      if (sq_spelled_alike(name, (sq_span){names, size})) return &rows[i];
      names += size;
    }
  }
  return NULL;
}
