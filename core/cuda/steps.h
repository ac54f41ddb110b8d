// The source text of single steps. Value k is the variable vK.
#pragma once

#include "base/text.h"
#include "plan/pass.h"

const char *type_text(Dtype type);
// These wrap an expression, which the caller writes next and closes with ")".
void write_from_bits(Text *out, Dtype type);
void write_to_bits(Text *out, Dtype type);

// Defines a function named like "apply_add_i32".
void write_operator(Text *out, Operator op, Dtype type);
// The same for each operator and type that the pass uses.
void write_operators(Text *out, const Pass *pass);
// Starts the definition of a value: "  const i32 v3 = ".
void write_declaration(Text *out, const Program *program, int value);
// The expression of a step that depends only on its operands, the parameters and the literals.
void write_pure_step(Text *out, const Pass *pass, const Program *program, const Step *step);
// That of a fetch from a place, made only if `condition` holds too.
void write_fetch(Text *out, const Step *step, int place, const char *condition);
