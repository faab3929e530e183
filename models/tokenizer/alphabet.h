// The ways in which vocabularies spell bytes and spaces.
#ifndef SQ_MODELS_TOKENIZER_ALPHABET_H
#define SQ_MODELS_TOKENIZER_ALPHABET_H

#include "base/text.h"

// SentencePiece's sign for a space.
#define SQ_SPACE_SIGN "\u2581"

// GPT-2's alphabet has one printable character for each byte: a space is "Ġ".
void sq_alphabet_spell(sq_span bytes, sq_text *spelling);
// Appends the bytes of a spelling. False, with nothing appended, if it is not in that alphabet.
bool sq_alphabet_read(sq_span spelling, sq_text *bytes);

// The byte that a spelling such as "<0x0A>" stands for, or -1.
int sq_fallback_byte(sq_span spelling);

#endif
