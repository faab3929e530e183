// A recursive-descent parser that writes rules as it reads. Every group, set and literal becomes a rule of its own.
#include "models/grammar/gbnf.h"

#include "base/names.h"
#include "base/utf8.h"
#include "models/grammar/characters.h"

#include <stdio.h>
#include <string.h>

enum { MAX_NESTING = 256, MAX_NUMBER = 1000000000 };

typedef struct {
  const char *name;
  sq_rule rule;
  bool defined;
} named_rule;

typedef struct {
  sq_draft draft; // its `line` is the one being read
  const char *at, *end;
  int nesting;
  sq_names names;
  named_rule **named; // in the order in which they first appear
  size_t named_count;
} parser;

// Also skips the rest of the text, which ends every loop.
static SQ_PRINTF(2) void fail(parser *p, const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  sq_draft_fail(&p->draft, sq_annotate(sq_vfail(SQUALL_INVALID_ARGUMENT, format, arguments), "line %d", p->draft.line));
  va_end(arguments);
  p->at = p->end;
}

static bool at_end(const parser *p) { return p->at == p->end || p->draft.status; }
static char peek(const parser *p) { return at_end(p) ? '\0' : *p->at; }
static bool at_line_end(const parser *p) { return at_end(p) || *p->at == '\n' || *p->at == '\r'; }
static bool is_digit(char c) { return c >= '0' && c <= '9'; }
static bool is_name_character(char c) {
  return is_digit(c) || ((c | 0x20) >= 'a' && (c | 0x20) <= 'z') || c == '-' || c == '_';
}

static void fail_expecting(parser *p, const char *wanted) {
  if (at_line_end(p))
    fail(p, "expected %s before the end of the line", wanted);
  else if (*p->at > ' ' && *p->at <= '~')
    fail(p, "expected %s, not '%c'", wanted, *p->at);
  else
    fail(p, "expected %s, not U+%04X", wanted, sq_utf8_decode(p->at));
}

static bool take(parser *p, const char *word) {
  const size_t size = strlen(word);
  if (at_end(p) || (size_t)(p->end - p->at) < size || memcmp(p->at, word, size) != 0) return false;
  p->at += size;
  return true;
}

static void skip_space(parser *p, bool lines) {
  for (;;) {
    if (take(p, "#"))
      while (!at_line_end(p)) p->at++;
    else if (lines && (take(p, "\r\n") || take(p, "\n") || take(p, "\r")))
      p->draft.line++;
    else if (!take(p, " ") && !take(p, "\t"))
      return;
  }
}

static uint32_t read_number(parser *p) {
  if (!is_digit(peek(p))) fail_expecting(p, "a number");
  uint64_t number = 0;
  while (is_digit(peek(p))) {
    number = number * 10 + (uint64_t)(*p->at++ - '0');
    if (number > MAX_NUMBER) fail(p, "a number may be at most %d", MAX_NUMBER);
  }
  return (uint32_t)number;
}

static const char *copy_since(parser *p, const char *start) {
  char *copy = sq_draft_alloc(&p->draft, (size_t)(p->at - start) + 1, 1);
  return copy ? memcpy(copy, start, (size_t)(p->at - start)) : "";
}

// These two give NULL after a failure.
static named_rule *find_rule(parser *p, const char *name) {
  named_rule *named = sq_names_find(&p->names, name);
  if (named || !(named = sq_draft_alloc(&p->draft, 1, sizeof *named))) return named;
  *named = (named_rule){name, sq_draft_rule_new(&p->draft)};
  SQ_DRAFT_PUSH(&p->draft, p->named, p->named_count, named);
  if (!sq_names_add(&p->names, &p->draft.arena, name, named)) sq_draft_fail(&p->draft, sq_out_of_memory());
  return p->draft.status ? NULL : named;
}

static named_rule *read_name(parser *p) {
  const char *start = p->at;
  while (is_name_character(peek(p))) p->at++;
  if (p->at == start) fail_expecting(p, "the name of a new rule (a rule goes on over lines only inside parentheses)");
  return find_rule(p, copy_since(p, start));
}

static int32_t read_escape(parser *p) {
  static const char letters[] = "tnr\\\"'[]-^/", meanings[] = "\t\n\r\\\"'[]-^/";
  const char letter = peek(p), *plain = letter ? strchr(letters, letter) : NULL;
  const int digits = letter == 'x' ? 2 : letter == 'u' ? 4 : letter == 'U' ? 8 : 0;
  if (!plain && !digits) {
    fail_expecting(p, "an escape such as \\n, \\\" or \\u00e9 after the backslash");
    return 0;
  }
  p->at++;
  if (plain) return meanings[plain - letters];
  const int64_t character = sq_read_hex(&p->at, p->end, digits);
  if (character < 0) fail(p, "\\%c needs %d hexadecimal digits", letter, digits);
  if (character > SQ_LAST_CHARACTER) fail(p, "characters end at U+10FFFF");
  return p->draft.status ? 0 : (int32_t)character;
}

// A line break stands for itself, and CRLF for the "\n" that it was before an editor saved it.
static int32_t read_character(parser *p) {
  if (take(p, "\\")) return read_escape(p);
  if (take(p, "\r\n") || take(p, "\n")) {
    p->draft.line++;
    return '\n';
  }
  if (at_end(p)) return 0;
  const int32_t character = sq_utf8_decode(p->at);
  p->at += sq_utf8_size(*p->at);
  return character;
}

// True while there is more to read before `closer`, of something that opened in `line`.
static bool is_inside(parser *p, const char *closer, int line) {
  if (take(p, closer)) return false;
  if (!at_end(p)) return true;
  p->draft.line = line;
  fail(p, "the closing %s is missing", closer);
  return false;
}

static void read_literal(parser *p, sq_rule rule) {
  sq_text text = {0};
  for (const int line = p->draft.line; is_inside(p, "\"", line);) {
    const int32_t character = read_character(p);
    if (character >= SQ_FIRST_SURROGATE && character <= SQ_LAST_SURROGATE)
      fail(p, "U+%04X is half of a surrogate pair: write the whole character as \\UXXXXXXXX", character);
    sq_utf8_append(&text, character);
  }
  sq_draft_fail(&p->draft, sq_text_status(&text));
  sq_draft_put_text(&p->draft, rule, (sq_span){text.data, text.size});
  sq_draft_add(&p->draft, rule, "");
  sq_text_free(&text);
}

static void add_set(parser *p, sq_rule rule, sq_characters set, bool complement) {
  set = sq_characters_tidy(&p->draft, set, complement);
  for (size_t i = 0; i < set.count; i++) sq_draft_add_range(&p->draft, rule, set.ranges[i]);
}

static void read_set(parser *p, sq_rule rule) {
  const bool complement = take(p, "^");
  sq_characters set = {0};
  for (const int line = p->draft.line; is_inside(p, "]", line);) {
    const int32_t first = read_character(p);
    const bool is_range = p->end - p->at >= 2 && p->at[1] != ']' && take(p, "-");
    const int32_t last = is_range ? read_character(p) : first;
    if (last < first) fail(p, "the range from U+%04X to U+%04X runs backwards", first, last);
    sq_characters_add(&p->draft, &set, first, last);
  }
  add_set(p, rule, set, complement);
}

static void read_token(parser *p, sq_rule rule) {
  const sq_symbol symbol = {take(p, "!") ? SQ_SYMBOL_OTHER_TOKEN : SQ_SYMBOL_TOKEN,
                            .index = (uint32_t)p->draft.literal_count};
  sq_token_literal literal = {.line = p->draft.line};
  const char *start = p->at;
  if (take(p, "<[")) {
    literal.id = (squall_token)read_number(p);
    if (!take(p, "]>")) fail_expecting(p, "]> after the token's id");
  } else if (take(p, "<")) {
    while (!at_line_end(p) && *p->at != '>') p->at++;
    if (!take(p, ">")) fail_expecting(p, "> after the token");
    literal.spelling = copy_since(p, start);
  } else {
    fail_expecting(p, "a token such as <think> or <[1000]> after !");
  }
  SQ_DRAFT_PUSH(&p->draft, p->draft.literals, p->draft.literal_count, literal);
  sq_draft_put(&p->draft, rule, symbol);
  sq_draft_add(&p->draft, rule, "");
}

static void read_alternatives(parser *p, sq_rule rule);

static void read_group(parser *p, sq_rule rule) {
  const int line = p->draft.line;
  if (++p->nesting > MAX_NESTING) fail(p, "groups nest more than %d deep", MAX_NESTING);
  read_alternatives(p, rule);
  p->nesting--;
  if (take(p, ")")) return;
  char wanted[48];
  snprintf(wanted, sizeof wanted, "the ) for the ( of line %d", line);
  fail_expecting(p, wanted);
}

// SQ_NO_RULE if no item starts here.
static sq_rule read_item(parser *p) {
  const char first = peek(p);
  if (is_name_character(first)) {
    const named_rule *named = read_name(p);
    return named ? named->rule : SQ_NO_RULE;
  }
  if (!first || !strchr("\"[(.<!", first)) return SQ_NO_RULE;
  const sq_rule rule = sq_draft_rule_new(&p->draft);
  if (take(p, "\""))
    read_literal(p, rule);
  else if (take(p, "["))
    read_set(p, rule);
  else if (take(p, "("))
    read_group(p, rule);
  else if (take(p, "."))
    add_set(p, rule, (sq_characters){0}, true);
  else
    read_token(p, rule);
  return rule;
}

// False if no repetition starts here.
static bool read_repetition(parser *p, uint32_t *min, uint32_t *max) {
  const char sign = peek(p);
  *min = sign == '+';
  *max = sign == '?' ? 1 : SQ_UNBOUNDED;
  if (take(p, "*") || take(p, "+") || take(p, "?")) return true;
  if (!take(p, "{")) return false;
  skip_space(p, p->nesting);
  *min = *max = read_number(p);
  skip_space(p, p->nesting);
  if (take(p, ",")) {
    skip_space(p, p->nesting);
    *max = is_digit(peek(p)) ? read_number(p) : SQ_UNBOUNDED;
    skip_space(p, p->nesting);
  }
  if (!take(p, "}")) fail_expecting(p, "}");
  if (*min > *max) fail(p, "the repetition {%u,%u} runs backwards", *min, *max);
  return true;
}

// Outside a group, a line break ends the rule unless a | is next to it.
static bool take_bar(parser *p) {
  const char *at = p->at;
  const int line = p->draft.line;
  skip_space(p, true);
  if (take(p, "|")) return true;
  p->at = at;
  p->draft.line = line;
  return false;
}

static void read_alternatives(parser *p, sq_rule rule) {
  do {
    skip_space(p, true);
    for (sq_rule item; (item = read_item(p));) {
      sq_symbol call = sq_call(item, 1, 1);
      skip_space(p, p->nesting);
      for (uint32_t min, max; read_repetition(p, &min, &max); skip_space(p, p->nesting)) {
        if (call.min != 1 || call.max != 1) item = sq_draft_repeat(&p->draft, item, call.min, call.max);
        call = sq_call(item, min, max);
      }
      sq_draft_put(&p->draft, rule, call);
    }
    sq_draft_add(&p->draft, rule, "");
  } while (take_bar(p));
}

// Defines `rule` by the alternatives of `body`. If some start with the rule itself, a ::= a x | y becomes a ::= y x*.
static void define(sq_draft *draft, sq_rule rule, sq_rule body) {
  const sq_rule heads = sq_draft_rule_new(draft), tails = sq_draft_rule_new(draft);
  if (draft->status) return;
  const sq_draft_rule written = draft->rules[body];
  draft->rules[body].count = 0;
  for (size_t i = 0; i < written.count;) {
    const sq_symbol first = written.symbols[i];
    const bool recurs = first.kind == SQ_SYMBOL_CALL && first.index == rule && first.min == 1 && first.max == 1;
    i += recurs;
    do sq_draft_put(draft, recurs ? tails : heads, written.symbols[i]);
    while (written.symbols[i++].kind != SQ_SYMBOL_END);
  }
  sq_draft_put(draft, rule, sq_call(heads, 1, 1));
  sq_draft_put(draft, rule, sq_call(tails, 0, SQ_UNBOUNDED));
  sq_draft_add(draft, rule, "");
}

static void read_rule(parser *p) {
  named_rule *named = read_name(p);
  if (!named) return;
  sq_draft_rule *rule = &p->draft.rules[named->rule];
  if (named->defined) fail(p, "the rule '%s' is already defined in line %d", named->name, rule->line);
  named->defined = true;
  rule->name = p->draft.name = named->name;
  rule->line = p->draft.line;
  skip_space(p, false);
  if (!take(p, "::=")) fail_expecting(p, "::=");
  const sq_rule body = sq_draft_rule_new(&p->draft);
  read_alternatives(p, body);
  if (!at_line_end(p)) fail_expecting(p, "a rule's name, a \"literal\", a [set], a (group) or a <token>");
  define(&p->draft, named->rule, body);
}

static void add_part(parser *p, const sq_gbnf_part *part) {
  named_rule *named = find_rule(p, part->name);
  if (!named) return;
  if (named->defined)
    sq_draft_fail(&p->draft, sq_fail(SQUALL_INVALID_ARGUMENT, "the rule '%s' is defined twice", part->name));
  named->defined = true;
  p->draft.name = part->name;
  sq_draft_import(&p->draft, named->rule, part->rules);
}

squall_status *sq_gbnf_compile(sq_span text, const sq_gbnf_part *parts, size_t part_count, sq_rules *rules) {
  parser p = {.draft.line = 1, .at = text.data, .end = text.data + text.size};
  for (skip_space(&p, true); !at_end(&p); skip_space(&p, true)) read_rule(&p);
  for (size_t i = 0; i < part_count; i++) add_part(&p, &parts[i]);
  for (size_t i = 0; i < p.named_count && !p.draft.status; i++) {
    p.draft.line = p.draft.rules[p.named[i]->rule].line;
    if (!p.named[i]->defined) fail(&p, "the rule '%s' is not defined", p.named[i]->name);
  }
  const named_rule *root = sq_names_find(&p.names, "root");
  if (!root) sq_draft_fail(&p.draft, sq_fail(SQUALL_INVALID_ARGUMENT, "the grammar has no rule named 'root'"));
  return sq_draft_finish(&p.draft, root ? root->rule : SQ_NO_RULE,
                         "no text matches the rule 'root': does each recursion have a way out?", rules);
}
