// Terms to rules. A plain term keeps its structure. Any other becomes a state of an automaton, whose next states are
// its derivatives.
#include "base/numbers.h"
#include "models/grammar/terms.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
  sq_terms *terms;
  sq_draft *draft;
  sq_term **queue; // those that have a rule, which is still to be written
  size_t queued;
  int32_t *cuts; // characters at which the derivative of a term may change
  size_t cut_count, cut_room;
} writer;

static sq_rule rule_for(writer *w, sq_term *term) {
  if (!term->rule && term != w->terms->none) {
    term->rule = sq_draft_rule_new(w->draft);
    SQ_DRAFT_PUSH(w->draft, w->queue, w->queued, term);
  }
  return term->rule;
}

// ---- One character, as JSON spells it

// What follows \u for every character past ASCII. Surrogates come only in pairs.
static sq_rule wide_escape_rule(writer *w) {
  sq_terms *t = w->terms;
  if (!t->wide_escape) {
    const char *single = "^(00[89a-fA-F]|(0[1-9a-fA-F]|[1-9a-cA-CefEF][\\da-fA-F])[\\da-fA-F]|[dD][0-7][\\da-fA-F])"
                         "[\\da-fA-F]$";
    const sq_rule high = rule_for(w, sq_term_pattern(t, sq_span_of("^[dD][89abAB][\\da-fA-F]{2}$")));
    const sq_rule low = rule_for(w, sq_term_pattern(t, sq_span_of("^[dD][c-fC-F][\\da-fA-F]{2}$")));
    t->wide_escape = sq_draft_rule_new(w->draft);
    sq_draft_add(w->draft, t->wide_escape, "@", rule_for(w, sq_term_pattern(t, sq_span_of(single))));
    sq_draft_add(w->draft, t->wide_escape, "@\\u@", high, low);
  }
  return t->wide_escape;
}

static bool has_all_past_ascii(sq_characters set) {
  if (set.count < 2) return false;
  const sq_character_range *ends = set.ranges + set.count - 2;
  return ends[0].first <= 0x80 && ends[0].last + 1 == SQ_FIRST_SURROGATE && ends[1].first - 1 == SQ_LAST_SURROGATE &&
         ends[1].last == SQ_LAST_CHARACTER;
}

// A rule for what may follow a backslash, or SQ_NO_RULE.
static sq_rule write_escapes(writer *w, sq_characters set) {
  static const char meanings[] = "\"\\/\b\f\n\r\t", letters[] = "\"\\/bfnrt";
  sq_rule rule = SQ_NO_RULE;
  for (int32_t character = 0; character <= '\\'; character++) {
    const char *short_form = character ? strchr(meanings, character) : NULL;
    if ((!short_form && character >= ' ') || !sq_characters_have(set, character)) continue;
    if (character == '/' && !has_all_past_ascii(set)) continue; // only free text needs a second spelling
    char form[16];
    snprintf(form, sizeof form, short_form ? "%c" : "u%04x", short_form ? letters[short_form - meanings] : character);
    sq_draft_add(w->draft, rule ? rule : (rule = sq_draft_rule_new(w->draft)), form);
  }
  if (has_all_past_ascii(set))
    sq_draft_add(w->draft, rule ? rule : (rule = sq_draft_rule_new(w->draft)), "u@", wide_escape_rule(w));
  return rule;
}

static void write_set(writer *w, const sq_term *term) {
  static const sq_character_range bare[] = {{' ', '"' - 1}, {'"' + 1, '\\' - 1}, {'\\' + 1, SQ_LAST_CHARACTER}};
  for (size_t i = 0; i < term->set.count; i++)
    for (size_t k = 0; k < SQ_COUNT(bare); k++) {
      const sq_character_range both = {(int32_t)sq_max(term->set.ranges[i].first, bare[k].first),
                                       (int32_t)sq_min(term->set.ranges[i].last, bare[k].last)};
      if (both.first <= both.last) sq_draft_add_range(w->draft, term->rule, both);
    }
  const sq_rule escapes = write_escapes(w, term->set);
  if (escapes) sq_draft_add(w->draft, term->rule, "\\@", escapes);
}

// ---- States

static void add_cut(writer *w, int32_t character) {
  if (w->cut_count == w->cut_room) SQ_DRAFT_PUSH(w->draft, w->cuts, w->cut_room, 0);
  if (w->cut_count < w->cut_room) w->cuts[w->cut_count++] = character;
}

static void find_cuts(writer *w, sq_term *term) {
  if (term->visit == w->terms->visit) return;
  term->visit = w->terms->visit;
  for (size_t i = 0; i < term->set.count; i++) {
    add_cut(w, term->set.ranges[i].first);
    add_cut(w, term->set.ranges[i].last + 1);
  }
  for (int32_t character = '.'; term->kind == SQ_TERM_MULTIPLE && character <= '9' + 1; character++)
    add_cut(w, character);
  const size_t openers = term->kind == SQ_TERM_THEN && !term->parts[0]->nullable ? 1 : term->part_count;
  for (size_t i = 0; i < openers; i++) find_cuts(w, term->parts[i]);
}

static int compare_characters(const void *a, const void *b) { return *(const int32_t *)a - *(const int32_t *)b; }

typedef struct {
  sq_term *next;
  sq_characters by;
} transition;

static void write_state(writer *w, sq_term *term) {
  sq_terms *t = w->terms;
  t->visit++;
  w->cut_count = 0;
  add_cut(w, 0);
  find_cuts(w, t->any);
  find_cuts(w, term);
  if (w->draft->status) return;
  qsort(w->cuts, w->cut_count, sizeof *w->cuts, compare_characters);

  transition *transitions = NULL;
  size_t count = 0;
  for (size_t i = 0; i + 1 < w->cut_count; i++) {
    if (w->cuts[i] == w->cuts[i + 1] || w->cuts[i] == SQ_FIRST_SURROGATE) continue;
    sq_term *next = sq_term_derive(t, term, w->cuts[i]);
    if (next == t->none) continue;
    size_t k = 0;
    while (k < count && transitions[k].next != next) k++;
    if (k == count) SQ_DRAFT_PUSH(w->draft, transitions, count, (transition){next});
    if (k < count) sq_characters_add(w->draft, &transitions[k].by, w->cuts[i], w->cuts[i + 1] - 1);
  }
  if (term->nullable) sq_draft_add(w->draft, term->rule, "");
  for (size_t k = 0; k < count; k++) {
    const sq_rule first = rule_for(w, sq_term_set(t, transitions[k].by));
    sq_draft_add(w->draft, term->rule, "@@", first, rule_for(w, transitions[k].next));
  }
}

static void write_plain(writer *w, const sq_term *term) {
  if (term->kind == SQ_TERM_SET) {
    write_set(w, term);
    return;
  }
  for (size_t i = 0; i < term->part_count; i++) {
    const sq_rule part = rule_for(w, term->parts[i]);
    sq_draft_put(w->draft, term->rule,
                 term->kind == SQ_TERM_REPEAT ? sq_call(part, term->min, term->max) : sq_call(part, 1, 1));
    if (term->kind == SQ_TERM_OR && i + 1 < term->part_count) sq_draft_add(w->draft, term->rule, "");
  }
  sq_draft_add(w->draft, term->rule, "");
}

sq_rule sq_term_rule(sq_terms *terms, sq_term *term) {
  writer w = {terms, terms->draft};
  const sq_rule rule = rule_for(&w, term);
  for (size_t i = 0; i < w.queued && !w.draft->status; i++) {
    if (w.queue[i]->plain)
      write_plain(&w, w.queue[i]);
    else
      write_state(&w, w.queue[i]);
  }
  return rule;
}
