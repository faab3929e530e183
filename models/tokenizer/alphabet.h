// The ways in which vocabularies spell bytes and spaces.
#ifndef SQ_MODELS_TOKENIZER_ALPHABET_H
#define SQ_MODELS_TOKENIZER_ALPHABET_H

#include "models/tokenizer/vocabulary.h"

// SentencePiece's sign for a space.
#define SQ_SPACE_SIGN "\u2581"

// GPT-2's alphabet has one printable character for each byte: a space is "Ġ".
void sq_alphabet_spell(sq_span bytes, sq_text *spelling);
// Appends the bytes of a spelling. False, with nothing appended, if it is not in that alphabet.
bool sq_alphabet_read(sq_span spelling, sq_text *bytes);

// The byte that a spelling such as "<0x0A>" stands for, or -1.
int sq_fallback_byte(sq_span spelling);
// The token of each byte. It is SQ_NO_TOKEN where there is none, and everywhere unless they are `wanted`.
void sq_find_fallback_bytes(const sq_vocabulary *vocabulary, bool wanted, squall_token bytes[256]);
// A character in such tokens. Returns their count, which is 0 if any is lacking.
size_t sq_fallback_tokens(const squall_token bytes[256], const char *character, squall_token tokens[4]);

// Undoes the escapes of a Python bytes literal, as in "\xe4\n", and returns the new size. `bytes` has room for the old.
size_t sq_unescape(sq_span spelling, char *bytes);

#endif
